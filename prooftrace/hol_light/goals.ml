(* What a resident HOL Light can be asked: its theory, and to parse a goal, apply a tactic or run a
   script. A goal travels as OCaml marshals it, with a description that described.py reads. *)

module Goals = struct
  let quoted text =
    let json = Buffer.create 16 in
    let add c =
      if c < ' ' || c = '"' || c = '\\' then Printf.bprintf json "\\u%04x" (Char.code c)
      else Buffer.add_char json c in
    String.iter add text;
    "\"" ^ Buffer.contents json ^ "\""

  let array items = "[" ^ String.concat "," items ^ "]"
  let each describe items = array (List.map describe items)

  (* Types and terms are numbered nodes, each described once in a reply. *)
  let numbers = Hashtbl.create 256
  let nodes = ref []

  let node kind name parts =
    let key = kind, name, parts in
    try Hashtbl.find numbers key with Not_found ->
      let number = string_of_int (Hashtbl.length numbers) in
      Hashtbl.add numbers key number;
      nodes := array (("\"" ^ kind ^ "\"") :: quoted name :: parts) :: !nodes;
      number

  let rec ty = function
    | Tyvar name -> node "tyvar" name []
    | Tyapp (name, arguments) -> node "tyapp" name (List.map ty arguments)

  let rec tm = function
    | Var (name, t) -> node "var" name [ty t]
    | Const (name, t) -> node "const" name [ty t]
    | Comb (f, x) -> node "comb" "" [tm f; tm x]
    | Abs (v, body) -> node "abs" "" [tm v; tm body]

  let forget_nodes () = Hashtbl.reset numbers; nodes := []
  let with_nodes description = array [array (List.rev !nodes); description]

  let axioms_of marks = each tm (Axioms.statements marks)

  let described ?(marks = []) (goals : goal list) =
    let terms (assumptions, conclusion) =
      each tm (conclusion :: List.map (fun (_, th) -> concl th) assumptions) in
    let description = array [each terms goals; axioms_of marks] in
    with_nodes description :: List.map (fun goal -> Marshal.to_string goal []) goals

  let unpacked packed : goal = Marshal.from_string packed 0

  (* A script cannot mention the type variables that the parser invents, so they get names. *)
  let with_named_types term =
    let is_invented t = (dest_vartype t).[0] = '?' in
    let invented, named = List.partition is_invented (type_vars_in_term term) in
    let is_taken name = List.mem (mk_vartype name) named || can get_type_arity name in
    let rec renaming number = function
      | [] -> []
      | t :: others as all ->
          let suffix = if number < 26 then "" else string_of_int (number / 26) in
          let name = String.make 1 (Char.chr (65 + number mod 26)) ^ suffix in
          if is_taken name then renaming (number + 1) all
          else (mk_vartype name, t) :: renaming (number + 1) others in
    inst (renaming 0 (List.sort compare invented)) term

  let parse [text] =
    let term = with_named_types (parse_term text) in
    if type_of term = bool_ty then described [[], term]
    else failwith ("its type is " ^ string_of_type (type_of term) ^ ", and a goal's must be bool")

  let statement [name] =
    described [[], with_named_types (concl (Server.evaluate (name ^ " : thm")))]

  let strings [source] : string list = Server.evaluate ("(" ^ source ^ ") : string list")

  (* Unlike an attempt, this changes the session: what a phrase binds is there for later requests. *)
  let run [source] =
    let phrase = !Toploop.parse_toplevel_phrase in
    match Toploop.execute_phrase false Format.std_formatter (phrase (Lexing.from_string source)) with
    | true -> Server.send ["done"]
    | false -> Server.send ["failed"; "it raised an exception"]
    | exception error -> Server.send ["failed"; Server.reason error]

  let without_axioms work =
    let before = List.length (axioms ()) in
    let result = work () in
    if List.length (axioms ()) = before then result else failwith "it adds an axiom"

  let require_proves (assumptions, conclusion) th =
    let allowed = List.concat (List.map (fun (_, th) -> concl th :: hyp th) assumptions) in
    let is_allowed term = List.exists (aconv term) allowed in
    if not (aconv (concl th) conclusion && List.for_all is_allowed (hyp th))
    then failwith "it proves something else"

  (* Each session decides this for itself. *)
  let allows_axioms = ref false

  (* The added axioms that `source` has used to make `th`, if that is allowed. *)
  let marks_used source th =
    let marks = Axioms.merged (Axioms.marks th) (Axioms.marks_of_source source) in
    if marks = [] || !allows_axioms then marks else failwith "it rests on an added axiom"

  let proved goal source th =
    require_proves goal th;
    described ~marks:(marks_used source th) []

  (* A step may use an axiom without naming it, as through a basic rewrite. Its justification shows
     that. One that cannot be justified yet is checked when the whole proof is replayed. *)
  let require_no_axiom source subgoals justify =
    let pretended (assumptions, conclusion) =
      mk_fthm (List.concat_map (fun (_, th) -> hyp th) assumptions, conclusion) in
    match justify null_inst (List.map pretended subgoals) with
    | th -> ignore (marks_used source th)
    | exception Failure _ -> ()

  let apply [packed; source] =
    let goal = unpacked packed in
    without_axioms (fun () ->
      let _, subgoals, justify = (Server.evaluate (source ^ " : tactic") : tactic) goal in
      if subgoals = [] then proved goal source (justify null_inst [])
      else begin
        if Axioms.any_added () && not !allows_axioms then require_no_axiom source subgoals justify;
        described subgoals
      end)

  let replay [packed; source] =
    without_axioms (fun () -> proved (unpacked packed) source (Server.evaluate (source ^ " : thm")))

  (* A goal may be proved from its assumptions, whatever they rest on. *)
  let assumed (assumptions, conclusion) : goal =
    let plain (label, th) = label, if Axioms.marks th = [] then th else ASSUME (concl th) in
    List.map plain assumptions, conclusion

  let bindings () =
    Env.fold_values (fun name path value rest -> (name, (path, value)) :: rest)
      None !Toploop.toplevel_env []

  (* The theorems among these bindings, each with its name and its path. *)
  let theorems_among bound =
    let is_theorem (name, (_, value)) =
      let printed = Format.asprintf "%a" Printtyp.type_expr value.Types.val_type in
      name <> "it" && List.mem printed ["thm"; "Hol.thm"] in
    let evaluated (name, (path, _)) =
      (* The name of a theorem that is being proved has a type already, but no value. *)
      match Toploop.eval_value_path !Toploop.toplevel_env path with
      | exception _ -> None
      | value -> Some (name, path, (Obj.obj value : thm)) in
    List.filter_map evaluated (List.filter is_theorem bound)

  (* The oldest name that each of these very theorems has now. *)
  let names_of wanted =
    let by_age (_, first, _) (_, second, _) = compare (Axioms.age first) (Axioms.age second) in
    let named = if wanted = [] then [] else List.sort by_age (theorems_among (bindings ())) in
    let name_of th =
      match List.find_opt (fun (_, _, other) -> other == th) named with
      | Some (name, _, _) -> name
      | None -> failwith ("no top-level name stands for " ^ string_of_thm th ^ "; use MP_TAC on it") in
    List.map name_of wanted

  let theorems bound =
    let describe (name, path, th) =
      let sequent = each tm (concl th :: hyp th) in
      let marks = Axioms.merged (Axioms.marks th) (Axioms.marks_of_name name) in
      array [string_of_int (Axioms.age path); quoted name; sequent; axioms_of marks] in
    each describe (theorems_among bound)

  (* The core's names, and the description of its theorems, which takes a while and so is kept. *)
  let core = Hashtbl.create 8192
  let core_theorems = ref ""

  let remember_core is_in_core =
    if !core_theorems = "" then begin
      let bound = List.filter (fun (_, (path, _)) -> is_in_core path) (bindings ()) in
      List.iter (fun (name, (path, _)) -> Hashtbl.add core name path) bound;
      let description = theorems bound in
      core_theorems := with_nodes description;
      forget_nodes ()
    end

  (* Each tactic and conversion that is bound after the core, as "NAME tactic" or "NAME conv". *)
  let own_procedures () =
    let described (name, (path, value)) =
      if Hashtbl.find_opt core name = Some path then None
      else match Format.asprintf "%a" Printtyp.type_expr value.Types.val_type with
        | "tactic" | "goal -> goalstate" -> Some (name ^ " tactic")
        | "conv" | "term -> thm" -> Some (name ^ " conv")
        | _ -> None in
    List.filter_map described (bindings ())

  let theory _ =
    let is_core (name, (path, _)) = Hashtbl.find_opt core name = Some path in
    let old, own = List.partition is_core (bindings ()) in
    let infix (name, (precedence, side)) = array [quoted name; string_of_int precedence; quoted side] in
    let alias (symbol, (name, t)) = array [quoted symbol; quoted name; ty t] in
    let typed (name, t) = array [quoted name; ty t] in
    let parts =
      ["core", each (fun (name, _) -> quoted name) old;
       "theorems", theorems own;
       "untracked", string_of_int (List.length Axioms.untracked);
       "types", each (fun (name, arity) -> array [quoted name; string_of_int arity]) (List.rev (types ()));
       "constants", each typed (List.rev (constants ()));
       "binders", each quoted (binders ());
       "prefixes", each quoted (prefixes ());
       "infixes", each infix (infixes ());
       "aliases", each alias !the_interface;
       "overloads", each typed !the_overload_skeletons] in
    [with_nodes (each (fun (name, part) -> array [quoted name; part]) parts); !core_theorems]

  let () =
    Server.on "allow_axioms" (fun _ -> allows_axioms := true);
    Server.on "run" run;
    Server.on "apply_in_series" (Server.series (fun fields -> forget_nodes (); apply fields));
    List.iter (fun (request, work) -> Server.on request (Server.attempt work))
      ["theory", theory; "parse", parse; "statement", statement; "strings", strings;
       "apply", apply; "replay", replay]
end;;

(* hammer.ml looks for this name. *)
let prooftrace_is_loaded = ();;
