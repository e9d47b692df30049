(* Describes the goals of many recorded proofs at once. steps.py sends this as one phrase. *)

let () = Server.on "described_goals" (Server.attempt (List.map (fun packed ->
  Goals.forget_nodes ();
  (* An assumption stays through many steps, and is described once. *)
  let known = ref [] in
  let node (_, th) =
    try List.assq (concl th) !known with Not_found ->
      let number = Goals.tm (concl th) in
      known := (concl th, number) :: !known;
      number in
  let terms (assumptions, conclusion) =
    Goals.array (Goals.tm conclusion :: List.map node assumptions) in
  Goals.with_nodes (Goals.each terms (Marshal.from_string packed 0 : goal list)))));;
