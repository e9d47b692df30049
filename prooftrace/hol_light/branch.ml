(* Lets a session hand out forks of itself, each of which has all that the session has run so far.
   branch.py is the other end, and sends this as one phrase. *)

module Branch = struct
  let rec reap () =
    match Unix.waitpid [Unix.WNOHANG] (-1) with
    | 0, _ -> ()
    | _ -> reap ()
    | exception Unix.Unix_error (_, _, _) -> ()

  (* Until the session's own client sends its next request, or leaves. *)
  let serve [path] =
    let socket = Server.listen path in
    Server.send ["done"];
    let rec wait () =
      let ready, _, _ = Unix.select [Unix.stdin; socket] [] [] (-1.) in
      if not (List.mem Unix.stdin ready) then begin
        let connection, _ = Unix.accept socket in
        ignore (Server.in_fork (fun () -> Unix.close socket; Server.session connection));
        Unix.close connection;
        reap ();
        wait ()
      end in
    wait ();
    Unix.close socket

  let () = Server.on "branch" serve
end;;
