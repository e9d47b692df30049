(* What splitting.ml wraps tactics in. It is loaded after tactics.ml, in HOL Light's syntax.
   A wrapped tactic does what it did, and notes its goal, its number of subgoals and its cost. *)

module Tactic_recording = struct
  open Tactic_splitting
  open Tactic_log

  type clock = { piece : int; words : float; seconds : float }

  let clock piece = { piece = piece; words = Gc.minor_words (); seconds = Sys.time () }

  let since start =
    { start with words = Gc.minor_words () -. start.words; seconds = Sys.time () -. start.seconds }

  (* One application of a piece to a goal. *)
  type event = { goal : goal; subgoals : int; cost : clock }

  (* Those of the proof that is running, the latest first. *)
  let events = ref ([] : event list)

  (* Building a tactic, which parses its terms and runs its rules, counts in each application. *)
  let step started (tactic : tactic) : tactic =
    let built = since started in
    fun goal ->
      let start = clock built.piece in
      let (_, subgoals, _) as state = tactic goal in
      let ran = since start in
      let cost = { ran with words = built.words +. ran.words; seconds = built.seconds +. ran.seconds } in
      events := { goal = goal; subgoals = List.length subgoals; cost = cost } :: !events;
      state

  type tree = Open | Step of piece * event * tree ref list

  (* The steps in preorder. THEN and THENL take subgoals from left to right, so the script's shape
     says which goal each event belongs to. This fails if they have been given another meaning. *)
  let steps_of shape events =
    let remaining = ref events in
    let rec fill shape slot = match shape, !remaining with
      | Piece piece, event :: later when event.cost.piece = piece.number ->
          remaining := later;
          if piece.text = "ALL_TAC" && event.subgoals = 1 then [slot] else
          let slots = List.init event.subgoals (fun _ -> ref Open) in
          slot := Step (piece, event, slots);
          slots
      | Piece _, _ -> failwith "steps_of"
      | Then (first, second), _ -> List.concat_map (fill second) (fill first slot)
      | Thenl (first, branches), _ ->
          let slots = fill first slot in
          if slots = [] then [] else
          List.concat_map (fun (branch, slot) -> fill branch slot) (zip branches slots) in
    let rec listed steps slot = match !slot with
      | Open -> failwith "steps_of"
      | Step (piece, event, slots) -> List.fold_left listed ((piece, event) :: steps) slots in
    let root = ref Open in
    ignore (fill shape root);
    if List.length !remaining > 0 then failwith "steps_of" else List.rev (listed [] root)

  (* Replaying has only what is written: the first goal, and each step's text and subgoal count. *)
  let replay goals (steps : (string * int) list) =
    let compiled = Hashtbl.create 16 and remaining = ref steps in
    let rec script () =
      let source, subgoals = List.hd !remaining in
      remaining := List.tl !remaining;
      if not (Hashtbl.mem compiled source)
      then Hashtbl.add compiled source (Server.evaluate ("(" ^ source ^ ") : tactic") : tactic);
      let branches = List.init subgoals (fun _ -> script ()) in
      fun goal ->
        let (_, made, _) as state = Hashtbl.find compiled source goal in
        if List.length made = subgoals then ((fun _ -> state) THENL branches) goal
        else failwith (source ^ " leaves another number of subgoals") in
    let goal : goal = List.hd (Marshal.from_string goals 0) and known = List.length (axioms ()) in
    let th = TAC_PROOF (goal, script ()) in
    if not (aconv (concl th) (snd goal)) then failwith "it proves something else";
    if List.length (axioms ()) > known then failwith "it adds an axiom"

  let replay_seconds = 600.

  (* "replayed", or why not. A fork does it, with the names as they were before the phrase. *)
  let verdict phrase goals steps =
    let source piece =
      String.concat "\n" (List.map (fun binding -> binding.source) piece.bindings @ [piece.text]) in
    let output, input = Unix.pipe () in
    let fork = Server.in_fork (fun () ->
      Server.write_to Filename.null;
      Toploop.toplevel_env := phrase.before;
      let stop = Server.limit ~words:infinity ~seconds:replay_seconds in
      let steps = List.map (fun (piece, event) -> source piece, event.subgoals) steps in
      let verdict = try replay goals steps; "replayed" with error -> Server.reason error in
      ignore (stop ());
      output_value (Unix.out_channel_of_descr input) verdict;
      flush_all ()) in
    Unix.close input;
    let channel = Unix.in_channel_of_descr output in
    let verdict = try input_value channel with End_of_file -> "it crashed or ran out of time" in
    close_in channel;
    ignore (Unix.waitpid [] fork);
    verdict

  (* The position in `items` of each one's key. *)
  let positions key items =
    let table = Hashtbl.create 16 in
    List.iteri (fun position item -> Hashtbl.add table (key item) position) items;
    fun item -> string_of_int (Hashtbl.find table (key item))

  let distinct_by key items = List.sort_uniq (fun a b -> Stdlib.compare (key a) (key b)) items

  let record phrase place steps =
    let number piece = piece.number and offset binding = binding.offset in
    let pieces = distinct_by number (List.map fst steps) in
    let bindings = distinct_by offset (List.concat_map (fun piece -> piece.bindings) pieces) in
    let piece_position = positions number pieces and binding_position = positions offset bindings in
    (* Marshalled together, the goals share their assumptions and their subterms. *)
    let goals = Marshal.to_string (List.map (fun (_, event) -> event.goal) steps) [] in
    let cited =
      List.concat_map (fun binding -> binding.theorems) bindings @
      List.concat_map (fun piece -> piece.cited) pieces in
    let of_piece piece = array [quoted piece.text; strings piece.cited; strings piece.locals] in
    let of_step (piece, event) =
      array [piece_position piece; string_of_int event.subgoals;
             array (List.map binding_position piece.bindings);
             Printf.sprintf "%.0f,%.6f" event.cost.words event.cost.seconds] in
    let optional = function Some text -> quoted text | None -> "null" in
    let summary =
      [strings place.names; optional place.lemma; string_of_int (phrase.line_at place.start);
       strings (distinct cited); array (List.map of_piece pieces);
       optional (if !replays then Some (verdict phrase goals steps) else None)] in
    let sources = strings (List.map (fun binding -> binding.source) bindings) in
    { summary = array summary; steps = array [sources; array (List.map of_step steps)]; goals = goals }

  (* A script that adds an axiom, as CHEAT_TAC does, is no proof and leaves no record. *)
  let proof number (tactic : tactic) : tactic =
    let phrase = Option.get !running in
    let script = Array.get phrase.scripts number in
    fun goal ->
      let outer = !events and known = List.length (axioms ()) in
      events := [];
      Fun.protect ~finally:(fun () -> events := outer) (fun () ->
        let state = tactic goal in
        (match steps_of script.shape (List.rev !events) with
         | steps when List.length (axioms ()) = known ->
             phrase.records <- record phrase script.place steps :: phrase.records
         | _ -> ()
         | exception Failure _ -> ());
        state)
end;;
