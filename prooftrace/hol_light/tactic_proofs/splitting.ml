(* Finds the tactic proofs in a parsed phrase, splits them at THEN and THENL, and wraps each piece
   in a call of recording.ml. Nothing else moves, so the phrase computes what it did before.

   The parse tree differs between OCaml's releases. This names only the forms that do not, and
   leaves the others to Ast_iterator and Ast_mapper. *)

module Tactic_splitting = struct
  open Parsetree

  (* A `let ... in` around a tactic. It `needs` those further out that it mentions, directly or not. *)
  type binding = { offset : int; source : string; theorems : string list; needs : binding list }

  (* What a name means that the toplevel does not know. *)
  type local = Let of binding | In_module of { is_proved : bool }

  (* A piece of a script. *)
  type piece =
    { number : int; text : string; cited : string list; locals : string list; bindings : binding list }

  type shape = Piece of piece | Then of shape * shape | Thenl of shape * shape list

  (* `names` are those of the definition that the script is in, and `lemma` that of an inner `let`. *)
  type place = { names : string list; lemma : string option; start : int }
  type script = { place : place; shape : shape }

  (* The file's text, and what has been found in the phrase so far. *)
  type state = { file_text : string; mutable pieces : int; mutable scripts : script list }

  let distinct items =
    List.rev (List.fold_left (fun seen x -> if List.mem x seen then seen else x :: seen) [] items)

  (* Reading the tree. *)

  let children expression =
    let found = ref [] in
    let iterator = { Ast_iterator.default_iterator with expr = fun _ e -> found := e :: !found } in
    Ast_iterator.default_iterator.expr iterator expression;
    List.rev !found

  let map_children change expression =
    let mapper = { Ast_mapper.default_mapper with expr = fun _ e -> change e } in
    Ast_mapper.default_mapper.expr mapper expression

  let name_of expression = match expression.pexp_desc with
    | Pexp_ident name -> Some (String.concat "." (Longident.flatten name.txt))
    | _ -> None

  (* The names that `visit` finds mentioned, and those that it finds bound. *)
  let names_in visit =
    let mentioned = ref [] and bound = ref [] and default = Ast_iterator.default_iterator in
    let expr iterator e = match name_of e with
      | Some name -> mentioned := name :: !mentioned
      | None -> default.expr iterator e in
    let pat iterator p =
      (match p.ppat_desc with
       | Ppat_var name | Ppat_alias (_, name) -> bound := name.txt :: !bound
       | _ -> ());
      default.pat iterator p in
    visit { default with expr; pat };
    distinct (List.rev !mentioned), List.rev !bound

  let bound_by binding = snd (names_in (fun iterator -> iterator.pat iterator binding.pvb_pat))

  (* A function, followed by all its arguments. *)
  let rec spine expression = match expression.pexp_desc with
    | Pexp_apply (head, arguments) -> spine head @ List.map snd arguments
    | _ -> [expression]

  let rec list_items expression = match expression.pexp_desc with
    | Pexp_construct ({ txt = Longident.Lident "[]"; _ }, None) -> Some []
    | Pexp_construct ({ txt = Longident.Lident "::"; _ }, Some pair) ->
        (match children pair with
         | [first; rest] -> Option.map (List.cons first) (list_items rest)
         | _ -> None)
    | _ -> None

  (* `prove`, and such as `time prove` and `CONJ_PAIR o prove`. *)
  let rec is_prover expression = match List.rev (spine expression) with
    | [only] -> List.mem (name_of only) [Some "prove"; Some "TAC_PROOF"]
    | parts -> is_prover (List.hd parts)

  (* The pair of a goal and a tactic, if the expression proves the one by the other. *)
  let proved_pair expression = match List.rev (spine expression) with
    | ({ pexp_desc = Pexp_tuple [_; _]; _ } as pair) :: prover :: _ when is_prover prover -> Some pair
    | _ -> None

  (* What the names in a tactic mean. *)

  let theorem_paths = Hashtbl.create 4096

  let is_theorem name =
    let identifier = Option.get (Longident.unflatten (String.split_on_char '.' name)) in
    match Env.find_value_by_name identifier !Toploop.toplevel_env with
    | exception Not_found -> false
    | path, value ->
        if not (Hashtbl.mem theorem_paths path) then begin
          let printed = Format.asprintf "%a" Printtyp.type_expr value.Types.val_type in
          Hashtbl.add theorem_paths path (List.mem printed ["thm"; "Hol.thm"])
        end;
        Hashtbl.find theorem_paths path

  (* The theorems that these expressions cite, their local names, and the bindings behind those. *)
  let references scope expressions =
    let mentioned, bound = names_in (fun iterator -> List.iter (iterator.expr iterator) expressions) in
    let is_cited name = match List.assoc_opt name scope with
      | Some (In_module { is_proved }) -> is_proved
      | Some (Let _) -> false
      | None -> not (List.mem name bound) && is_theorem name in
    let locals = List.filter (fun name -> List.mem_assoc name scope) mentioned in
    let behind name = match List.assoc name scope with
      | Let binding -> binding :: binding.needs
      | In_module _ -> [] in
    let outermost_first a b = compare a.offset b.offset in
    List.filter is_cited mentioned, locals, List.sort_uniq outermost_first (List.concat_map behind locals)

  let start_of (loc : Location.t) = loc.loc_start.pos_cnum
  let between state start stop = String.sub state.file_text start (stop - start)

  (* The scope of the body of `expression`, which is a `let`. *)
  let scope_within state scope expression bindings body =
    (* An expression's location may or may not take in the brackets around it. *)
    let rec skip step at =
      if String.contains " \t\r\n(" state.file_text.[at] then skip step (at + step) else at in
    let offset = skip 1 (start_of expression.pexp_loc) in
    let source = between state offset (1 + skip (-1) (start_of body.pexp_loc - 1)) in
    let theorems, _, needs = references scope (List.map (fun b -> b.pvb_expr) bindings) in
    let local = Let { offset; source; theorems; needs } in
    List.map (fun name -> name, local) (List.concat_map bound_by bindings) @ scope

  (* Rewriting the tree. *)

  let variable loc path =
    Ast_helper.Exp.ident ~loc { txt = Option.get (Longident.unflatten path); loc }

  let call loc name arguments =
    let unlabelled = List.map (fun argument -> Asttypes.Nolabel, argument) arguments in
    Ast_helper.Exp.apply ~loc (variable loc ["Tactic_recording"; name]) unlabelled

  let integer loc number = Ast_helper.Exp.constant ~loc (Ast_helper.Const.int number)

  (* A `let` starts the clock. The toplevel would never free the code of a phrase with a `fun`. *)
  let as_step number tactic =
    let open Ast_helper in
    let loc = tactic.pexp_loc and started = "*started*" in (* No script can spell this name. *)
    let clock = Vb.mk (Pat.var { txt = started; loc }) (call loc "clock" [integer loc number]) in
    Exp.let_ ~loc Nonrecursive [clock] (call loc "step" [variable loc [started]; tactic])

  let rec split state scope tactic =
    let loc = tactic.pexp_loc in
    let joined operator first second =
      Ast_helper.Exp.apply ~loc operator [Nolabel, first; Nolabel, second] in
    let is_one_of names operator = List.exists (fun name -> name_of operator = Some name) names in
    match tactic.pexp_desc, spine tactic with
    | _, [operator; first; second] when is_one_of ["then_"; "then1_"] operator ->
        let first_shape, first = split state scope first in
        let second_shape, second = split state scope second in
        Then (first_shape, second_shape), joined operator first second
    | _, [operator; first; list] when is_one_of ["thenl_"] operator && list_items list <> None ->
        let first_shape, first = split state scope first in
        let items = Option.get (list_items list) in
        let shapes, branches = List.split (List.map (split state scope) items) in
        let replacements = List.combine items branches in
        let rec replaced e = try List.assq e replacements with Not_found -> map_children replaced e in
        Thenl (first_shape, shapes), joined operator first (replaced list)
    | Pexp_let (flag, bindings, body), _ ->
        let shape, inner = split state (scope_within state scope tactic bindings body) body in
        shape, { tactic with pexp_desc = Pexp_let (flag, bindings, inner) }
    | _ ->
        let number = state.pieces and text = between state (start_of loc) loc.loc_end.pos_cnum in
        let cited, locals, bindings = references scope [tactic] in
        state.pieces <- number + 1;
        Piece { number; text; cited; locals; bindings }, as_step number tactic

  let as_proof state scope place tactic =
    let shape, tactic = split state scope tactic in
    let number = List.length state.scripts in
    state.scripts <- state.scripts @ [{ place; shape }];
    call tactic.pexp_loc "proof" [integer tactic.pexp_loc number; tactic]

  (* This does not enter a function, whose proofs are those of a derived rule and may run any time. *)
  let rec with_proofs state scope place expression =
    match proved_pair expression, expression.pexp_desc with
    | Some pair, _ ->
        let tactic = List.nth (children pair) 1 in
        let in_pair e = if e == tactic then as_proof state scope place e else e in
        let rec replaced e = if e == pair then map_children in_pair e else map_children replaced e in
        replaced expression
    | None, Pexp_let (flag, bindings, body) ->
        let with_lemmas binding =
          let lemma = Some (String.concat "," (bound_by binding)) in
          let place = { place with lemma; start = start_of binding.pvb_pat.ppat_loc } in
          { binding with pvb_expr = with_proofs state scope place binding.pvb_expr } in
        let inner = with_proofs state (scope_within state scope expression bindings body) place body in
        { expression with pexp_desc = Pexp_let (flag, List.map with_lemmas bindings, inner) }
    | None, (Pexp_apply _ | Pexp_tuple _ | Pexp_construct _ | Pexp_sequence _ | Pexp_constraint _
            | Pexp_ifthenelse _) -> map_children (with_proofs state scope place) expression
    | None, _ -> expression

  (* The items with their proofs wrapped, and the names that they bind. `path` is such as "M.". *)
  let rec with_items state path scope = function
    | [] -> [], []
    | item :: later ->
        let place names loc = { names = List.map ((^) path) names; lemma = None; start = start_of loc } in
        let known = ref scope in
        let desc, names = match item.pstr_desc with
          | Pstr_eval (e, attributes) ->
              Pstr_eval (with_proofs state scope (place [] item.pstr_loc) e, attributes), []
          | Pstr_value (flag, bindings) ->
              let with_theorems binding =
                let names = bound_by binding in
                let local = In_module { is_proved = Option.is_some (proved_pair binding.pvb_expr) } in
                known := List.map (fun name -> name, local) names @ !known;
                let place = place names binding.pvb_pat.ppat_loc in
                { binding with pvb_expr = with_proofs state scope place binding.pvb_expr } in
              Pstr_value (flag, List.map with_theorems bindings), List.concat_map bound_by bindings
          | Pstr_module binding ->
              let path = path ^ Option.value binding.pmb_name.txt ~default:"_" ^ "." in
              let pmb_expr, names = with_module state path scope binding.pmb_expr in
              Pstr_module { binding with pmb_expr }, names
          | other -> other, [] in
        let later, later_names = with_items state path !known later in
        { item with pstr_desc = desc } :: later, names @ later_names

  and with_module state path scope expression = match expression.pmod_desc with
    | Pmod_structure items ->
        let items, names = with_items state path scope items in
        { expression with pmod_desc = Pmod_structure items }, names
    | Pmod_constraint (inner, signature) ->
        let inner, names = with_module state path scope inner in
        { expression with pmod_desc = Pmod_constraint (inner, signature) }, names
    | _ -> expression, []

  (* The rewritten items, their scripts by number, and the names that they bind, in modules too. *)
  let rewritten file_text items =
    let state = { file_text; pieces = 0; scripts = [] } in
    let items, names = with_items state "" [] items in
    items, Array.of_list state.scripts, names
end;;
