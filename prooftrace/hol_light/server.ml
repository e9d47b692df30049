(* Answers requests on a socket. Each connection is served by a fork of this process, and each
   attempt or series of attempts by a fork of that, so nothing that a tactic does outlasts it.
   session.py is the other end, and goals.ml has the requests. A message is a list of strings. *)

module Server = struct
  let send fields =
    let framed field = Printf.sprintf "%d\n%s" (String.length field) field in
    let count = Printf.sprintf "%d\n" (List.length fields) in
    let message = String.concat "" (count :: List.map framed fields) in
    (* A session has its connection in the place of its standard input. *)
    ignore (Unix.write_substring Unix.stdin message 0 (String.length message))

  let receive channel =
    let number () = int_of_string (input_line channel) in
    let rec fields count =
      if count = 0 then []
      else let field = really_input_string channel (number ()) in field :: fields (count - 1) in
    fields (number ())

  let requests : (string, string list -> unit) Hashtbl.t = Hashtbl.create 8
  let on request answer = Hashtbl.replace requests request answer

  let in_fork work =
    flush_all ();
    match Unix.fork () with
    | 0 -> Unix._exit (try work (); 0 with _ -> 1)
    | pid -> pid

  let write_to path =
    let file = Unix.openfile path Unix.[O_WRONLY; O_CREAT; O_TRUNC] 0o600 in
    flush_all ();
    List.iter (fun stream -> Unix.dup2 file stream) Unix.[stdout; stderr];
    Unix.close file

  (* What follows the first occurrence of `mark`, or else the whole text. *)
  let after mark text =
    let rec from start =
      let rest = start + String.length mark in
      if rest > String.length text then text
      else if String.sub text start (String.length mark) <> mark then from (start + 1)
      else String.sub text rest (String.length text - rest) in
    from 0

  let reason = function
    | Failure text -> text
    | error ->
        match Location.error_of_exn error with
        | Some (`Ok report) ->
            (* The type of a report's text differs between OCaml's releases, so print all of it. *)
            let main = { report.Location.main with Location.loc = Location.none } in
            let text = Format.asprintf "%a" Location.print_report { report with main; sub = [] } in
            after "Error: " text
        | _ -> Printexc.to_string error

  (* The value of an expression, which the caller must have given the type that it expects. *)
  let value = ref (Obj.repr ())
  let keep result = value := Obj.repr result

  let evaluate source =
    let text = Lexing.from_string ("let () = Server.keep (" ^ source ^ ");;") in
    let printed = Buffer.create 80 in
    let output = Format.formatter_of_buffer printed in
    if Toploop.execute_phrase false output (!Toploop.parse_toplevel_phrase text) then Obj.obj !value
    else (Format.pp_print_flush output (); failwith (String.trim (Buffer.contents printed)))

  (* An attempt has two limits. The words that it may allocate are the same on every machine, which
     makes a search repeatable. Its seconds are the system's to enforce, whatever it does. *)
  let overspent = 2

  let limit ~words ~seconds =
    let timer kind it_value = ignore (Unix.setitimer kind { Unix.it_interval = 0.; it_value }) in
    List.iter (fun signal -> Sys.set_signal signal Sys.Signal_default) Sys.[sigprof; sigalrm];
    timer Unix.ITIMER_PROF seconds;
    timer Unix.ITIMER_REAL (5. +. 20. *. seconds); (* for one that waits, on a busy machine *)
    (* Collecting would copy the heap page by page, which takes longer than a short attempt. *)
    if words < 5e7 then Gc.set { (Gc.get ()) with Gc.space_overhead = 100_000 };
    let start = Gc.minor_words () in
    let spent () =
      let spent = Gc.minor_words () -. start in
      if spent > words then Unix._exit overspent else spent in
    let is_over = ref false in
    let rec watch () =
      Gc.finalise_last (fun () -> if not !is_over then (ignore (spent ()); watch ())) (ref 0) in
    watch ();
    fun () ->
      is_over := true;
      List.iter (fun kind -> timer kind 0.) Unix.[ITIMER_PROF; ITIMER_REAL];
      spent ()

  let cpu_seconds () =
    let used = Unix.times () in
    Unix.(used.tms_utime +. used.tms_stime +. used.tms_cutime +. used.tms_cstime)

  (* The verdict, the words that were spent, and the answer. *)
  let within_limits work = function
    | words :: seconds :: fields ->
        let stop = limit ~words:(float_of_string words) ~seconds:(float_of_string seconds) in
        let verdict, answer = try "done", work fields with error -> "failed", [reason error] in
        verdict :: string_of_float (stop ()) :: answer
    | _ -> invalid_arg "attempt"

  (* The fork sends its answers, if it lives to have any. Then the session says how it ended. *)
  let until_fork_ends work =
    let started = cpu_seconds () in
    let ending = match snd (Unix.waitpid [] (in_fork work)) with
      | Unix.WEXITED status when status = overspent -> "stopped"
      | Unix.WSIGNALED signal when signal = Sys.sigprof || signal = Sys.sigalrm -> "stopped"
      | _ -> "crashed" in
    send ["ended"; ending; string_of_float (cpu_seconds () -. started)]

  let attempt work fields = until_fork_ends (fun () -> send (within_limits work fields))

  let incoming = ref stdin

  (* A fork costs more than most tactics do. This one goes on to answer the same request again,
     until it is sent "leave". Each answer starts with the fork's seconds so far. *)
  let series work fields =
    let rec answer fields =
      let reply = within_limits work fields in
      send (string_of_float (cpu_seconds ()) :: reply);
      match receive !incoming with
      | ["leave"] -> ()
      | request -> answer (List.tl request) in
    until_fork_ends (fun () -> answer fields)

  (* The user's files, each with the digest of what was loaded of it. *)
  let sources : string list ref = ref []

  let session connection =
    Unix.dup2 connection Unix.stdin;
    Unix.close connection;
    write_to Filename.null;
    incoming := Unix.in_channel_of_descr Unix.stdin;
    send (string_of_int (Unix.getpid ()) :: !sources);
    while true do
      let fields = receive !incoming in
      Hashtbl.find requests (List.hd fields) (List.tl fields)
    done

  let listen path =
    let socket = Unix.socket ~cloexec:true Unix.PF_UNIX Unix.SOCK_STREAM 0 in
    Unix.bind socket (Unix.ADDR_UNIX path);
    Unix.chmod path 0o600;
    Unix.listen socket 1024;
    socket

  (* Until it has had no session for `idle` seconds. *)
  let serve socket idle =
    (* A fork costs by the size of the heap, where the toplevel keeps each phrase that it has typed. *)
    Cmt_format.clear ();
    Gc.set { (Gc.get ()) with Gc.space_overhead = 5 };
    Gc.compact ();
    Gc.set { (Gc.get ()) with Gc.space_overhead = 400; max_overhead = 1_000_000 };
    let rec is_busy () = match Unix.waitpid [Unix.WNOHANG] (-1) with
      | 0, _ -> true
      | _ -> is_busy ()
      (* It has no child. A user's file that loads unix.cma gives that error a new identity. *)
      | exception _ -> false in
    let rec wait since =
      let now = Unix.gettimeofday () in
      match Unix.select [socket] [] [] (min 5. idle) with
      | [], _, _ when is_busy () -> wait now
      | [], _, _ -> if now -. since < idle then wait since
      | _ ->
          let connection, _ = Unix.accept socket in
          ignore (in_fork (fun () -> Unix.close socket; session connection));
          Unix.close connection;
          ignore (is_busy ());
          wait (Unix.gettimeofday ()) in
    wait (Unix.gettimeofday ())

  (* A fork of this process runs `prepare` and then serves, for as long as `client` runs. *)
  let while_serving prepare client =
    let folder = Filename.temp_file "prooftrace-" "" in
    Sys.remove folder;
    Unix.mkdir folder 0o700;
    let path = Filename.concat folder "socket" in
    let socket = listen path in
    let server = in_fork (fun () -> prepare (); serve socket 60.) in
    Unix.close socket;
    let finally () =
      Unix.kill server Sys.sigkill;
      ignore (Unix.waitpid [] server);
      Sys.remove path;
      Unix.rmdir folder in
    Fun.protect ~finally (fun () -> client path)
end;;
