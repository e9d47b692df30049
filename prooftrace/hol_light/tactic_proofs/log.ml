(* Runs each phrase of a file as splitting.ml has rewritten it, and keeps its records out of the
   heap, where they would slow every fork. reader.py reads them.

   A phrase that has succeeded appends one entry: a line of JSON with the names that it binds and a
   summary of each proof, and then, for each proof, its steps in JSON and its marshalled goals. *)

module Tactic_log = struct
  let quoted text =
    let json = Buffer.create (String.length text + 2) in
    let add c =
      if c < ' ' || c = '"' || c = '\\' then Printf.bprintf json "\\u%04x" (Char.code c)
      else Buffer.add_char json c in
    String.iter add text;
    "\"" ^ Buffer.contents json ^ "\""

  let array items = "[" ^ String.concat "," items ^ "]"
  let strings texts = array (List.map quoted texts)

  (* One process writes a segment. Its forks inherit the length so far, and so never see what it
     records later. The file has no name, so it goes with the last process that has it open. *)
  type segment = { file : Unix.file_descr; writer : int; is_core : bool; mutable length : int }

  let segments = ref []

  let own_segment () = match !segments with
    | newest :: _ when newest.writer = Unix.getpid () -> newest
    | _ ->
        let path = Printf.sprintf "%s.%d" (Sys.getenv "PROOFTRACE_SOCKET") (Unix.getpid ()) in
        let file = Unix.openfile path Unix.[O_RDWR; O_CREAT; O_TRUNC; O_CLOEXEC] 0o600 in
        Unix.unlink path;
        let segment = { file; writer = Unix.getpid (); is_core = !Loading.in_core; length = 0 } in
        segments := segment :: !segments;
        segment

  (* Why the records end early, as on a full disk. The files still load. *)
  let fault = ref ""

  let append entry =
    if !fault = "" then
      try
        let segment = own_segment () in
        let written = Unix.write_substring segment.file entry 0 (String.length entry) in
        segment.length <- segment.length + written
      with error -> fault := Printexc.to_string error

  (* The fault, and then each segment's descriptor, length and origin, the oldest first. *)
  let contents () =
    let describe { file; length; is_core; _ } =
      Printf.sprintf "%d %d %s" (Obj.magic file : int) length (if is_core then "core" else "files") in
    !fault :: List.rev_map describe !segments

  type record = { summary : string; steps : string; goals : string }

  (* The phrase that is running. `before` is the toplevel's environment without it. *)
  type phrase =
    { scripts : Tactic_splitting.script array;
      line_at : int -> int;
      before : Env.t;
      mutable records : record list }

  let running : phrase option ref = ref None

  (* Whether each proof is replayed from its record as soon as that is made. *)
  let replays = ref (bool_of_string (Sys.getenv "PROOFTRACE_REPLAYS"))

  let write file names records =
    let sized { summary; steps; goals } =
      array [string_of_int (String.length steps); string_of_int (String.length goals); summary] in
    let header = array [quoted file; strings names; array (List.map sized records)] in
    let bodies = List.concat_map (fun { steps; goals; _ } -> [steps; goals]) records in
    append (String.concat "" (header :: "\n" :: bodies))

  let execute items =
    let phrase = Toploop.preprocess_phrase Loading.complain (Parsetree.Ptop_def items) in
    Toploop.execute_phrase true Loading.complain phrase

  (* Only compiling raises an exception, and then nothing has run. Either the phrase is wrong, or
     its `prove` is not HOL Light's. In both cases the phrase as it was written decides. *)
  let execute_either rewritten items =
    let types = Btype.snapshot () in
    try execute rewritten with
    | Sys.Break -> raise Sys.Break
    | _ -> Btype.backtrack types; execute items

  (* The toplevel lists each change to a type, so that it can undo the phrase that loads the file.
     That phrase never ends in a resident, whose every fork would pay for the list. A snapshot's
     first field refers to the rest of the list, and 0 is the list's end. *)
  let without_undo work =
    let later_changes : Obj.t ref = fst (Obj.magic (Btype.snapshot ())) in
    work ();
    later_changes := Obj.repr 0

  let run file text line_at items =
    let rewritten, scripts, names =
      try Tactic_splitting.rewritten text items with Invalid_argument _ -> items, [||], [] in
    let phrase = { scripts; line_at; before = !Toploop.toplevel_env; records = [] } in
    let outer = !running in
    running := Some phrase;
    let has_run = Fun.protect ~finally:(fun () -> running := outer) (fun () ->
      if Array.length scripts = 0 then execute items else execute_either rewritten items) in
    if not has_run then raise Exit; (* The toplevel then gives up the file, with no more words. *)
    if names <> [] || phrase.records <> [] then write file names (List.rev phrase.records)

  (* A function from offsets to lines, which is quick for an offset near the last one. *)
  let line_counter text =
    let offset = ref 0 and line = ref 1 in
    fun wanted ->
      while !offset < wanted do if text.[!offset] = '\n' then incr line; incr offset done;
      while !offset > wanted do decr offset; if text.[!offset] = '\n' then decr line done;
      !line

  (* A phrase is split when its turn comes, since its names mean what earlier ones have bound. *)
  let () = Loading.runner := Some (fun file text ->
    let path = if Filename.is_relative file then Filename.concat (Sys.getcwd ()) file else file in
    let line_at = line_counter text in
    fun items -> without_undo (fun () -> run path text line_at items))
end;;
