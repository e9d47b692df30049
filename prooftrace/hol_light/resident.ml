(* A HOL Light that stays. It listens at once, and so its clients wait while it loads the core.
   It comes after loading.ml, server.ml, and splitting.ml and log.ml of tactic_proofs/. *)

module Resident = struct
  let idle = float_of_string (Sys.getenv "PROOFTRACE_IDLE")

  let note_source file =
    let path = if Filename.is_relative file then Filename.concat (Sys.getcwd ()) file else file in
    Server.sources := path :: Digest.to_hex (Digest.string (Loading.contents file)) :: !Server.sources

  let recording = lazy (Loading.use (Loading.own "tactic_proofs/recording.ml"))

  let load file =
    (* Many files start by loading the core, which is here already. *)
    if !Loading.in_core || not (List.mem (Filename.basename file) Loading.loaders) then begin
      Loading.report "loading" file;
      if not !Loading.in_core && Sys.file_exists file then note_source file;
      Loading.use file;
      if Filename.basename file = "tactics.ml" then Lazy.force recording
    end

  let rec with_lengths = function
    | file :: length :: others -> (file, int_of_string_opt length) :: with_lengths others
    | _ -> []

  (* A session turns into a resident of its own, which has the user's files on top of the core. *)
  let with_files = function
    | path :: log :: folder :: load_path :: idle :: replays :: files ->
        let socket = Server.listen path and files = with_lengths files in
        Server.write_to log;
        Server.send [];
        Unix.dup2 (Unix.openfile Filename.null [Unix.O_RDONLY] 0) Unix.stdin;
        Sys.chdir folder;
        Tactic_log.replays := bool_of_string replays;
        Loading.extend_load_path load_path;
        let cut (file, length) = Option.map (fun length -> file, length) length in
        Loading.cuts := List.filter_map cut files;
        (* HOL Light passes over a file that it has loaded before, which may yet be edited. *)
        List.iter (fun (file, _) -> note_source file; Loading.with_its_neighbours file) files;
        Server.serve socket (float_of_string idle);
        exit 0
    | _ -> invalid_arg "load"

  let socket = Server.listen (Sys.getenv "PROOFTRACE_SOCKET")

  let load_core () =
    Clflags.debug := false; (* Compiling for the debugger makes tactics slower. *)
    Loading.core load ignore;
    Lazy.force recording;
    let own = ["axioms.ml"; "goals.ml"; "tactic_proofs/describing.ml"] in
    List.iter (fun file -> Loading.use (Loading.own file)) own

  let serve () =
    let () = Server.evaluate "Goals.remember_core (fun _ -> true)" in
    Server.on "load" with_files;
    Server.serve socket idle
end;;

(* Two phrases, for until one ends the toplevel keeps what it needs to undo its typing: 100 MB. *)
Resident.load_core ();;
Resident.serve ();;
