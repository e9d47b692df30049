(* The proofs below are text, which HOL Light would take minutes to read as OCaml. This module runs
   each line through the constructor or the primitive rule that the line names. It comes before
   the files of the development, which may give a name such as length another meaning. *)

module Prooftrace_export = struct
  let axioms_before = ref (length (axioms ()))
  let theorems : (string * thm) list ref = ref []

  (* A file that has moved is looked for by its name alone. *)
  let load file =
    let before = !load_path in
    let path = if Filename.is_relative file || Sys.file_exists file then file
               else Filename.basename file in
    let found = try file_on_path before path with Not_found -> failwith ("no such file: " ^ file) in
    load_path := before @ [Filename.dirname found]; needs found; load_path := before;
    axioms_before := length (axioms ())

  let table () =
    let entries = Hashtbl.create 4096 in
    Hashtbl.replace entries,
    fun label -> try Hashtbl.find entries label with Not_found -> failwith ("there is no " ^ label)

  let (set_ty : string -> hol_type -> unit), ty = table ()
  let (set_tm : string -> term -> unit), tm = table ()
  let (take : string -> thm -> unit), th = table ()

  (* A name starts with a colon, and has %XX for each awkward byte. *)
  let name word =
    let text = String.sub word 1 (String.length word - 1) in
    let byte part =
      String.make 1 (Char.chr (int_of_string ("0x" ^ String.sub part 0 2)))
      ^ String.sub part 2 (String.length part - 2) in
    let parts = String.split_on_char '%' text in
    String.concat "" (hd parts :: map byte (tl parts))

  let rec pairs find = function
    | by :: variable :: rest -> (find by, find variable) :: pairs find rest
    | _ -> []

  let states hypotheses conclusion theorem =
    aconv (concl theorem) conclusion
    && forall (fun h -> exists (aconv h) hypotheses) (hyp theorem)

  (* The variables that HOL Light invents get other numbers if it has done other work first.
     Another release may also quantify variables that the recorded one left free. *)
  let instance hypotheses conclusion theorem =
    let matched goal theorem = INSTANTIATE_ALL (term_match [] (concl theorem) goal) theorem in
    let requantified theorem =
      let variables, body = strip_forall conclusion in
      GENL variables (matched body (SPEC_ALL theorem)) in
    let attempt adapt = check (states hypotheses conclusion) (adapt theorem) in
    try tryfind attempt [I; matched conclusion; requantified]
    with Failure _ -> failwith "HOL Light's theorem is not the one that was recorded"

  (* HOL Light may keep a type's second theorem with the predicate already applied. *)
  let bijection conclusion theorem =
    try instance [] conclusion theorem with Failure _ ->
    let reduction = BETA_CONV (lhs conclusion) in
    TRANS reduction (instance [] (mk_eq (rhs (concl reduction), rhs conclusion)) theorem)

  let of_type type_name =
    let _, (_, both) = find (fun ((n, _, _), _) -> n = type_name) !the_type_definitions in
    (SPEC_ALL F_F SPEC_ALL) (CONJ_PAIR both)

  (* define_type defines each constructor as a constant with an invented name. *)
  let behind constructor =
    let equations = map (dest_eq o concl) (definitions ()) in
    fst (dest_const (snd (find (fun (c, _) -> fst (dest_const c) = constructor) equations)))

  let derive = function
    | ["REFL"; t] -> REFL (tm t)
    | ["TRANS"; a; b] -> TRANS (th a) (th b)
    | ["MK_COMB"; a; b] -> MK_COMB (th a, th b)
    | ["ABS"; a; v] -> ABS (tm v) (th a)
    | ["BETA"; v; body] -> BETA (mk_comb (mk_abs (tm v, tm body), tm v))
    | ["ASSUME"; t] -> ASSUME (tm t)
    | ["EQ_MP"; a; b] -> EQ_MP (th a) (th b)
    | ["DEDUCT_ANTISYM_RULE"; a; b] -> DEDUCT_ANTISYM_RULE (th a) (th b)
    | "INST" :: a :: theta -> INST (pairs tm theta) (th a)
    | "INST_TYPE" :: a :: theta -> INST_TYPE (pairs ty theta) (th a)
    | "taken" :: a :: c :: hs -> instance (map tm hs) (tm c) (th a)
    | ["bijection"; a; c] -> bijection (tm c) (th a)
    | ["declared"; c] -> tryfind (instance [] (tm c)) (axioms () @ definitions ())
    | _ -> failwith "no such rule"

  let check problem theorem conclusion hypotheses =
    if not (states hypotheses conclusion theorem)
    then failwith "the proof does not give the stated theorem";
    theorems := (problem, theorem) :: !theorems;
    Format.printf "%s: %s@." problem (string_of_thm theorem)

  let run_line line =
    match filter ((<>) "") (String.split_on_char ' ' (String.trim line)) with
    | [] -> ()
    | "check" :: n :: a :: c :: hs -> check (name n) (th a) (tm c) (map tm hs)
    | [label; "="; "mk_vartype"; n] -> set_ty label (mk_vartype (name n))
    | label :: "=" :: "mk_type" :: n :: tys -> set_ty label (mk_type (name n, map ty tys))
    | [label; "="; "mk_var"; n; t] -> set_tm label (mk_var (name n, ty t))
    | [label; "="; "mk_mconst"; n; t] -> set_tm label (mk_mconst (name n, ty t))
    | [label; "="; "behind"; n; t] -> set_tm label (mk_mconst (behind (name n), ty t))
    | [label; "="; "mk_comb"; f; x] -> set_tm label (mk_comb (tm f, tm x))
    | [label; "="; "mk_abs"; v; body] -> set_tm label (mk_abs (tm v, tm body))
    | label :: "=" :: inference -> take label (derive inference)
    | _ -> failwith "no such command"

  let run text =
    List.iter
      (fun line -> try run_line line with Failure cause -> failwith (line ^ ": " ^ cause))
      (String.split_on_char '\n' text)

  let finish () =
    if length (axioms ()) <> !axioms_before then failwith "an axiom was added";
    Format.printf "checked %d theorems@." (length !theorems)
end;;
