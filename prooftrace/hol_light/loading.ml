(* Loading HOL Light's files so that the first error stops it, and says where and why. loading.py
   reads what this prints. Every path arrives as data, never as source text. *)

module Loading = struct
  let own file = Filename.concat (Sys.getenv "PROOFTRACE_ML") file

  let report kind text = Printf.printf "\nprooftrace %s %s\n%!" kind text

  let complaints = Buffer.create 256
  let complain = Format.formatter_of_buffer complaints

  (* `offset` is the byte at which the failed phrase starts, or -1 if no phrase has run. *)
  let give_up file offset =
    List.iter (fun formatter -> Format.pp_print_flush formatter ())
      [Format.std_formatter; Format.err_formatter; complain];
    report "failed" (Printf.sprintf "%d %s" offset file);
    print_string (Buffer.contents complaints);
    exit 3

  let refuse file cause =
    report "loading" file;
    Format.pp_print_string complain cause;
    give_up file (-1)

  (* Files of which only so many bytes are to be read, by whichever path they are reached. *)
  let cuts : (string * int) list ref = ref []

  let cut_of file =
    let identity path = let status = Unix.stat path in status.Unix.st_dev, status.Unix.st_ino in
    Option.map snd (List.find_opt (fun (path, _) -> identity path = identity file) !cuts)

  let contents file =
    let source = open_in_bin file in
    let whole = in_channel_length source in
    let text = really_input_string source (min whole (Option.value (cut_of file) ~default:whole)) in
    close_in source;
    text

  (* OCaml cannot read a byte order mark, nor a first line with #!. Spaces keep the offsets. *)
  let readable text =
    let starts_with prefix =
      String.length text >= String.length prefix && String.sub text 0 (String.length prefix) = prefix in
    let skipped =
      if starts_with "\xef\xbb\xbf" then 3
      else if starts_with "#!" then Option.value (String.index_opt text '\n') ~default:0
      else 0 in
    String.mapi (fun offset c -> if offset < skipped then ' ' else c) text

  (* The offset of the phrase that is running, which a directive before each phrase sets. *)
  let phrase_start = ref (-1)

  let add_directive name action = Toploop.add_directive name action { Toploop.section = ""; doc = "" }
  let () = add_directive "phrase_start" (Toploop.Directive_int (fun offset -> phrase_start := offset))

  (* What runs a file's definitions in the toplevel's place, given the file and its text. *)
  let runner : (string -> string -> Parsetree.structure -> unit) option ref = ref None

  (* Work that waits for its turn in a file, when a directive asks for it by its number. *)
  let deferred : (int, unit -> unit) Hashtbl.t = Hashtbl.create 256
  let last_deferred = ref 0

  let () = add_directive "deferred" (Toploop.Directive_int (fun number ->
    let work = Hashtbl.find deferred number in
    Hashtbl.remove deferred number;
    work ()))

  let directive name number loc =
    let open Parsetree in
    let argument = { pdira_desc = Pdir_int (string_of_int number, None); pdira_loc = loc } in
    Ptop_dir { pdir_name = { txt = name; loc }; pdir_arg = Some argument; pdir_loc = loc }

  let defer work loc =
    incr last_deferred;
    Hashtbl.add deferred !last_deferred work;
    directive "deferred" !last_deferred loc

  let with_its_start run phrase =
    let open Parsetree in
    let mark (loc : Location.t) = directive "phrase_start" loc.loc_start.pos_cnum loc in
    match phrase, run with
    | Ptop_def [], _ -> [phrase]
    | Ptop_def (first :: _), None -> [mark first.pstr_loc; phrase]
    | Ptop_def (first :: _ as items), Some run ->
        [mark first.pstr_loc; defer (fun () -> run items) first.pstr_loc]
    | Ptop_dir directive, _ -> [mark directive.pdir_loc; phrase]

  (* The toplevel loads the file, but its parser reads our text of it. *)
  let use file =
    let text = try contents file with Sys_error cause -> refuse file cause in
    let parse = !Toploop.parse_use_file and outer = !phrase_start in
    Toploop.parse_use_file := (fun _ ->
      Toploop.parse_use_file := parse;
      let source = Lexing.from_string (readable text) in
      Lexing.set_filename source file;
      let run = Option.map (fun runner -> runner file text) !runner in
      List.concat_map (with_its_start run) (parse source));
    phrase_start := -1;
    if not (Toploop.use_file complain file) then give_up file !phrase_start;
    phrase_start := outer

  let in_core = ref true

  (* The files that load the whole core. *)
  let loaders = ["hol.ml"; "hol_lib.ml"]

  (* HOL Light's own, as they were when its core had loaded. *)
  let needs = ref (fun (_ : string) -> ())
  let loadt = ref (fun (_ : string) -> ())
  let load_path = ref (ref ([] : string list))

  (* An empty file, whose loading shows whether HOL Light still loads files through our hook. *)
  let probe = Filename.null and is_probed = ref false

  let require_hook file =
    is_probed := false;
    !loadt probe;
    if not !is_probed then
      refuse file "after it, HOL Light no longer loads files through use_file or \
                   Hol_loader.file_loader, and prooftrace cannot follow what is loaded"

  (* HOL Light loads each file through its function use_file, and from release 3 on through the
     reference Hol_loader.file_loader. `load` takes their place as soon as they are defined. The
     toplevel announces each binding to `note`, in place of printing it. *)
  let core load note =
    let open Outcometree in
    let hook file = if file = probe then is_probed := true else load file in
    let file_loader : (string -> bool) ref ref = ref (ref (fun _ -> false)) in
    let on_item = function
      | Osig_value { oval_name = "use_file"; _ } when !in_core ->
          Toploop.setvalue "use_file" (Obj.repr hook)
      | Osig_value { oval_name = "file_loader"; oval_type = Otyp_constr (_, [_]); _ } when !in_core ->
          file_loader := Obj.obj (Toploop.getvalue "file_loader")
      | item -> note item in
    let print = !Toploop.print_out_phrase in
    Toploop.print_out_phrase := (fun formatter phrase ->
      (match phrase with
       | Ophr_signature items -> List.iter on_item (List.map fst items); Buffer.clear complaints
       | Ophr_eval _ -> Buffer.clear complaints
       | Ophr_exception _ -> print formatter phrase);
      (* After each phrase, since hol.ml sets the reference itself. *)
      if !in_core then !file_loader := (fun file -> hook file; true));
    let main = Filename.concat (Sys.getenv "HOLLIGHT_DIR") "hol.ml" in
    use main;
    in_core := false;
    needs := Obj.obj (Toploop.getvalue "needs");
    loadt := Obj.obj (Toploop.getvalue "loadt");
    load_path := Obj.obj (Toploop.getvalue "load_path");
    require_hook main;
    (* The toplevel's own #use prints an error and carries on. *)
    add_directive "use" (Toploop.Directive_string load)

  (* `folders` is the user's HOLLIGHT_LOAD_PATH. *)
  let extend_load_path folders =
    if folders <> "" then !load_path := !(!load_path) @ String.split_on_char ':' folders

  (* A user's file, which may load others from its own folder. *)
  let with_its_neighbours file =
    let load_path = !load_path and folder = Filename.dirname file in
    load_path := !load_path @ [folder];
    !needs file;
    load_path := List.filter (fun entry -> entry != folder) !load_path;
    require_hook file
end;;
