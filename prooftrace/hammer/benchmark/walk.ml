(* Tells which theorems a phrase has bound. walk.py is the other end, and sends this as one phrase. *)

module Walk = struct
  let state () = !Toploop.toplevel_env, constants (), types ()
  let marked = ref (state ())

  let rec is_made_of old_types = function
    | Tyvar _ -> true
    | Tyapp (name, arguments) ->
        List.mem_assoc name old_types && List.for_all (is_made_of old_types) arguments

  let rec is_stated_with old_constants old_types = function
    | Var (_, t) -> is_made_of old_types t
    | Const (name, t) -> List.mem_assoc name old_constants && is_made_of old_types t
    | Comb (first, second) | Abs (first, second) ->
        List.for_all (is_stated_with old_constants old_types) [first; second]

  (* The name and the kind of each of these that is a theorem since the mark, the oldest first. *)
  let bound names =
    let environment, old_constants, old_types = !marked in
    let is_new (name, (path, _)) =
      List.mem name names &&
      match Env.find_value_by_name (Longident.Lident name) environment with
      | old, _ -> old <> path
      | exception Not_found -> true in
    let kind th =
      if not (is_stated_with old_constants old_types (concl th)) then "definition"
      else if hyp th <> [] then "hypotheses"
      else "theorem" in
    let by_age (_, first, _) (_, second, _) = compare (Axioms.age first) (Axioms.age second) in
    let theorems = Goals.theorems_among (List.filter is_new (Goals.bindings ())) in
    List.concat_map (fun (name, _, th) -> [name; kind th]) (List.sort by_age theorems)

  let () =
    Server.on "mark" (fun _ -> marked := state (); Server.send ["done"]);
    Server.on "bound" (Server.attempt bound)
end;;
