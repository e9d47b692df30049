(* The OCaml libraries that the toplevel needs before it loads HOL Light. *)

#directory "+compiler-libs";;
#directory "+unix";;
#load "unix.cma";;

(* Debian's camlp5 needs camlp-streams. HOL Light 3 loads that only from OCaml 4.14 on. *)
let () =
  let is_release_3 = Sys.file_exists (Filename.concat (Sys.getenv "HOLLIGHT_DIR") "hol_loader.ml") in
  if is_release_3 && Sys.ocaml_version < "4.14" then begin
    Topdirs.dir_directory "+camlp-streams";
    Topdirs.dir_load Format.std_formatter "camlp_streams.cma"
  end;;
