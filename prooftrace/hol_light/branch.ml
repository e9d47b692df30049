(* Lets a session hand out forks of itself, each of which has all that the session has run so far.
   branch.py is the other end, and sends this as one phrase. *)

module Branch = struct
  (* While this signal is ignored, a fork that ends leaves no zombie. *)
  let on_child_end = Sys.set_signal Sys.sigchld

  (* Until the session's own client sends its next request, or leaves. *)
  let serve [path] =
    let socket = Server.listen path in
    Server.send ["done"];
    let rec wait () =
      let ready, _, _ = Unix.select [Unix.stdin; socket] [] [] (-1.) in
      if not (List.mem Unix.stdin ready) then begin
        let connection, _ = Unix.accept socket in
        let session () =
          on_child_end Sys.Signal_default;
          Unix.close socket;
          Server.session connection in
        ignore (Server.in_fork session);
        Unix.close connection;
        wait ()
      end in
    on_child_end Sys.Signal_ignore;
    wait ();
    on_child_end Sys.Signal_default;
    Unix.close socket

  (* After loading, a fork costs up to four times as much until this has been done. *)
  let compact () =
    let settings = Gc.get () in
    Cmt_format.clear ();
    Gc.set { settings with Gc.space_overhead = 5 };
    (* With so much to spare, the heap moves to new memory, which can have huge pages again. *)
    ignore (Sys.opaque_identity (Bytes.create (16 * (Gc.quick_stat ()).Gc.heap_words)));
    Gc.compact ();
    Gc.set settings

  let () =
    Server.on "branch" serve;
    Server.on "compact" (fun _ -> compact (); Server.send ["done"])
end;;
