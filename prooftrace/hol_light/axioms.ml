(* Follows which added axioms each theorem rests on, in a HOL Light that has loaded its core.

   An added axiom gets a mark: a hypothesis that no one can state, and so none can discharge. The
   kernel's own rules pass it on to all that is derived from it. `hyp` and `dest_thm` hide the
   marks, so that every proof runs as it would without them. *)

module Axioms = struct
  (* The core's rules hold on to the kernel's functions, so a new binding would not reach them.
     This changes the function itself, which is a code pointer, a header and what it captures. *)
  let overwrite (old : 'a -> 'b) (fresh : 'a -> 'b) =
    let old = Obj.repr old and fresh = Obj.repr fresh in
    let is_as_expected = Sys.backend_type = Sys.Bytecode && Obj.size (Obj.repr (REFL (mk_var ("x", bool_ty)))) = 1 in
    if not is_as_expected || Obj.size fresh > Obj.size old
    then failwith "prooftrace cannot follow axioms in this build of HOL Light";
    Obj.set_raw_field old 0 (Obj.raw_field fresh 0);
    for field = 2 to Obj.size fresh - 1 do Obj.set_field old field (Obj.field fresh field) done

  let wrap old wrapper =
    let wrapped = wrapper (Obj.obj (Obj.dup (Obj.repr old))) in
    overwrite old (fun argument -> wrapped argument)

  (* A mark is an undeclared constant, named by a zero byte and the axiom's place in `axioms`. *)
  let mark place : term =
    let constant = Obj.dup (Obj.repr (mk_const ("T", []))) in
    Obj.set_field constant 0 (Obj.repr (Printf.sprintf "\000%d" place));
    Obj.obj constant

  let is_mark = function
    | Const (name, _) -> String.length name > 0 && name.[0] = '\000'
    | _ -> false

  (* The kernel keeps a theorem as one field: the pair of its hypotheses and its conclusion. *)
  let cell (th : thm) : (term list * term) ref = Obj.magic th
  let theorem (sequent : term list * term) : thm = Obj.magic (ref sequent)

  (* The kernel keeps hypotheses in this order. *)
  let merged first second = List.sort_uniq alphaorder (first @ second)

  let marks th = List.filter is_mark (fst !(cell th))
  let with_marks added th = theorem (merged added (fst !(cell th)), concl th)

  (* These functions may capture nothing, as the kernel's do not. So each repeats `is_mark`.
     They come in with the first added axiom: until then a session runs the kernel's own. *)
  let hide_marks () =
    overwrite hyp (fun th ->
      let is_shown = function Const (name, _) -> name = "" || name.[0] <> '\000' | _ -> true in
      List.filter is_shown (Stdlib.fst !(Obj.magic th)));
    overwrite dest_thm (fun th ->
      let is_shown = function Const (name, _) -> name = "" || name.[0] <> '\000' | _ -> true in
      let hypotheses, conclusion = !(Obj.magic th) in
      List.filter is_shown hypotheses, conclusion)

  let () =
    wrap new_axiom (fun new_axiom term ->
      let th = new_axiom term in
      hide_marks ();
      (* In place, since `axioms` hands out this very theorem. *)
      cell th := ([mark (List.length (axioms ()) - 1)], concl th);
      th);
    wrap new_basic_type_definition (fun define_type name constants inhabited ->
      let first, second = define_type name constants (theorem (hyp inhabited, concl inhabited)) in
      with_marks (marks inhabited) first, with_marks (marks inhabited) second)

  (* What follows is for axioms that were added before this file was loaded. They have no marks,
     so all that the user has made may rest on them, unless it can be checked. *)

  let core_count = 3

  let untracked =
    let marked place th = if place < core_count || marks th <> [] then [] else [mark place] in
    List.fold_right merged (List.mapi marked (List.rev (axioms ()))) []

  let any_added () = untracked <> [] || List.exists (fun th -> marks th <> []) (axioms ())

  let age path =
    int_of_string (last (String.split_on_char '_' (Ident.unique_name (Path.head path))))

  let path_of name =
    try Some (fst (Env.find_value_by_name (Longident.Lident name) !Toploop.toplevel_env))
    with Not_found -> None

  (* The core ends with these names. A user may have bound one of them again. *)
  let end_of_core =
    match List.map age (List.filter_map path_of ["help_path"; "help"; "search"]) with
    | [] -> 0
    | ages -> List.fold_left min max_int ages

  (* Those that untracked.ml has found to need no axiom. *)
  let definitions = ref ([] : thm list)

  (* The marks that an OCaml name lacks. *)
  let marks_of_name name =
    let is_definition path =
      match Toploop.eval_value_path !Toploop.toplevel_env path with
      | value -> List.memq (Obj.obj value) !definitions
      | exception _ -> false in
    match if untracked = [] then None else path_of name with
    | Some path when age path > end_of_core && not (is_definition path) -> untracked
    | _ -> []

  (* The marks that the names in a tactic lack. Its quoted terms name nothing. *)
  let marks_of_source source =
    let code = List.filteri (fun place _ -> place mod 2 = 0) (String.split_on_char '`' source) in
    let spaced = function 'a'..'z' | 'A'..'Z' | '0'..'9' | '_' | '\'' as c -> c | _ -> ' ' in
    let words = String.split_on_char ' ' (String.map spaced (String.concat " " code)) in
    List.fold_right merged (List.map marks_of_name words) []

  (* The statements of the axioms that these marks stand for, the oldest first. *)
  let statements marks =
    let is_meant place _ = List.mem (mark place) marks in
    if marks = [] then [] else List.map concl (List.filteri is_meant (List.rev (axioms ())))
end;;
