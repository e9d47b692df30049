(* Loads an unmodified HOL Light, with rules.ml slipped in right after the kernel, then the user's
   files, and writes out what was proved. It comes after loading.ml. *)

module Prooftrace = struct
  open Loading

  (* The values of the variables PROOFTRACE_NAME_0, PROOFTRACE_NAME_1... *)
  let listed name =
    let rec from number =
      match Sys.getenv_opt (Printf.sprintf "PROOFTRACE_%s_%d" name number) with
      | Some value -> value :: from (number + 1)
      | None -> [] in
    from 0

  (* Filled in by rules.ml and notation.ml. *)
  let on_file = ref (fun (_ : string) -> ())
  let on_binding = ref (fun (_ : string) (_ : Obj.t) -> ())
  let write_notation = ref (fun () -> ())
  let write_trace = ref (fun () -> ())

  let open_files = ref []

  let load file =
    report "loading" file;
    open_files := file :: !open_files;
    !on_file file;
    use file;
    open_files := List.tl !open_files;
    match !open_files with outer :: _ -> !on_file outer | [] -> ()

  let load_and_instrument file =
    load file;
    if !in_core then begin
      let name = Filename.basename file in
      if name = "fusion.ml" then use (own "rules.ml");
      if name = "parser.ml" then use (own "notation.ml")
    end

  (* The theorem that a name means now, if any. The toplevel itself is asked, as only it knows
     what modules, `open` and later bindings have made of the name. *)
  let answer : Obj.t option ref = ref None

  let meaning name =
    answer := None;
    let question = Printf.sprintf "let () = Recording.answer %s;;" name in
    (try
       let phrase = !Toploop.parse_toplevel_phrase (Lexing.from_string question) in
       ignore (Toploop.execute_phrase false complain phrase)
     with _ -> ());
    !answer

  (* Theorems get their names from the bindings that the toplevel announces. *)
  let note_binding =
    let open Outcometree in
    let signatures = Hashtbl.create 16 in
    let rec items_of = function
      | Omty_signature items -> items
      | Omty_ident name -> Option.value (Hashtbl.find_opt signatures (spelled name)) ~default:[]
      | _ -> []
    and spelled = function
      | Oide_ident name -> name.printed_name
      | Oide_dot (_, name) -> name
      | Oide_apply _ -> "" in
    let rec note path = function
      | Osig_value { oval_name = name; oval_type = Otyp_constr (_, []); _ } when name <> "it" ->
          Option.iter (!on_binding (path ^ name)) (meaning (path ^ name))
      | Osig_module (name, signature, _) -> List.iter (note (path ^ name ^ ".")) (items_of signature)
      | Osig_modtype (name, signature) -> Hashtbl.replace signatures name (items_of signature)
      | _ -> () in
    note ""

  let main () =
    cuts := List.combine (listed "LOADER") (List.map int_of_string (listed "LENGTH"));
    core load_and_instrument note_binding;
    extend_load_path (Sys.getenv "PROOFTRACE_LOAD_PATH");
    List.iter with_its_neighbours (listed "FILE");
    report "writing" "";
    (* Writing follows each proof by recursion, and a proof may be a chain of millions of steps. *)
    Gc.set { (Gc.get ()) with Gc.stack_limit = 1 lsl 28 };
    !write_trace ();
    report "done" ""
end;;

Prooftrace.main ();;
