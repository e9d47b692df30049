(* Loaded right after parser.ml, so that no later file can shadow what it reads. *)

Prooftrace.write_notation := (fun () ->
  let write = Recording.write and text = Recording.text and ty = Recording.ty in
  List.iter (fun name -> write "binder" [text name]) (binders ());
  List.iter (fun name -> write "prefix" [text name]) (prefixes ());
  List.iter
    (fun (name, (precedence, side)) -> write "infix" [text name; precedence; text side])
    (infixes ());
  List.iter
    (fun (symbol, (name, t)) -> write "interface" [text symbol; text name; ty t])
    !the_interface;
  List.iter (fun (symbol, t) -> write "overload" [text symbol; ty t]) !the_overload_skeletons);;
