(* Loads parts of a file, and stops at a hole for as long as the client wants to search there.
   loader.py is the other end, and sends this as one phrase. *)

module Holes = struct
  (* The theorems that the phrase has bound by the hole, which the toplevel does not know. *)
  let locals = ref ([] : thm list)
  let local position = List.nth !locals position

  let rec answer_until_resumed channel =
    match Server.receive channel with
    | "resume" :: _ | [] -> ()
    | request :: fields -> Hashtbl.find Server.requests request fields; answer_until_resumed channel

  (* This stands in the place of one CHEAT_TAC. *)
  let meet theorems : tactic = fun goal ->
    locals := theorems;
    Server.on "current" (Server.attempt (fun _ -> Goals.described [Goals.assumed goal]));
    Server.send ["hole"];
    (* When the client leaves, no handler in the user's proof may carry on. *)
    (try answer_until_resumed (Unix.in_channel_of_descr Unix.stdin) with _ -> exit 0);
    CHEAT_TAC goal

  (* An error ends the process, and the log says why. *)
  let use [file; log] = Server.write_to log; Loading.use file

  let () =
    Server.on "look_in" (fun folders -> load_path := !load_path @ folders; Server.send ["done"]);
    Server.on "use" (fun fields -> use fields; Server.send ["done"]);
    Server.on "try_use" (Server.attempt (fun fields -> use fields; []))
end;;
