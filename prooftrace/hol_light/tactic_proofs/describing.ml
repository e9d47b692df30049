(* The request that turns a record's goals into those that described.py reads. After goals.ml. *)

let () = Server.on "recorded_goals" (Server.attempt (fun [packed] ->
  let goals : goal list = Marshal.from_string packed 0 in
  (* An assumption stays through many steps, and is described once. *)
  let known = ref [] in
  let node term =
    try List.assq term !known with Not_found ->
      let number = Goals.tm term in
      known := (term, number) :: !known;
      number in
  let terms (assumptions, conclusion) =
    Goals.each node (conclusion :: List.map (fun (_, th) -> concl th) assumptions) in
  let description = Goals.array [Goals.each terms goals; Goals.array []] in
  Goals.with_nodes description :: List.map (fun goal -> Marshal.to_string goal []) goals));;
