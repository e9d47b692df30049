(* HAMMER_TAC : tactic, which searches for a proof of the current goal, prints it and applies it.
   HAMMER_USING_TAC : thm list -> tactic does the same, and tries these named theorems first.

   It needs prooftrace_prove on the PATH. The search runs in forks of this very HOL Light, and so
   it knows every definition and theorem so far. Load this file before any that uses CHEAT_TAC or
   adds an axiom: from then on it can tell which theorems rest on one. *)

#directory "+compiler-libs";;
#directory "+unix";;
#load "unix.cma";;

let hammer_seconds = ref 10.0;;
let hammer_jobs = ref 0;; (* The cores to search on. 0 stands for all. *)
let hammer_allow_axioms = ref false;;

(* The lines that the command prints, and whether it succeeded. *)
let hammer_command arguments =
  let command = "prooftrace_prove" in
  let output =
    try Unix.open_process_args_in command (Array.of_list (command :: arguments))
    with Unix.Unix_error _ -> failwith (command ^ " is not on the PATH") in
  let rec lines () = try let line = input_line output in line :: lines () with End_of_file -> [] in
  let text = String.concat "\n" (lines ()) in
  (* HOL Light's syntax cannot spell the constructor WEXITED. *)
  text, Unix.close_process_in output = Unix.system "exit 0";;

let () =
  let package = Filename.dirname (Filename.dirname (fst (hammer_command ["--tactic"]))) in
  let use file =
    let path = Filename.concat (Filename.concat package "hol_light") file in
    let printed = Buffer.create 256 in
    let output = Format.formatter_of_buffer printed in
    if not (Warnings.without_warnings (fun () -> Toploop.use_file output path)) then begin
      Format.pp_print_flush output ();
      failwith ("could not load " ^ path ^ ": " ^ Buffer.contents printed)
    end in
  (* A resident has these files already, and a second copy would cut it off from its clients. *)
  let is_loaded =
    try ignore (Env.find_value_by_name (Longident.Lident "prooftrace_is_loaded") !Toploop.toplevel_env); true
    with Not_found -> false in
  if not is_loaded then begin
    let hol_syntax = !Toploop.parse_use_file in
    Toploop.parse_use_file := Parse.use_file;
    Fun.protect ~finally:(fun () -> Toploop.parse_use_file := hol_syntax) (fun () -> use "server.ml");
    List.iter use ["axioms.ml"; "goals.ml"]
  end;
  use "untracked.ml";;

let () = Goals.remember_core (fun path -> Axioms.age path <= Axioms.end_of_core);;

let HAMMER_USING_TAC (lemmas : thm list) : tactic = fun goal ->
  Server.on "current" (Server.attempt (fun _ -> Goals.described [Goals.assumed goal]));
  let flags =
    (if !hammer_allow_axioms then ["--allow_axioms"] else []) @
    (if !hammer_jobs = 0 then [] else ["--jobs=" ^ string_of_int !hammer_jobs]) @
    (if lemmas = [] then [] else "--using" :: Goals.names_of lemmas) in
  let ask socket =
    hammer_command (["--session"; socket; "--seconds"; string_of_float !hammer_seconds] @ flags) in
  let prepare () = if Axioms.untracked <> [] then Untracked.mark_simplifier () in
  let text, is_proved = Server.while_serving prepare ask in
  Format.printf "%s@." text;
  if is_proved then (Server.evaluate (text ^ " : tactic") : tactic) goal
  else failwith "HAMMER_TAC: no proof found";;

let HAMMER_TAC : tactic = HAMMER_USING_TAC [];;
