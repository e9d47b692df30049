(* For a session that added axioms before axioms.ml was loaded. Any rewrite, conversion or
   congruence of the simplifier may rest on them, so it is marked unless a short proof confirms it.
   Only a fork does this, and the session's own simplifier stays as it is. *)

module Untracked = struct
  open Axioms

  let core_conversions =
    ["GEN_BETA_CONV"; "MATCH_SEQPATTERN_CONV"; "FUN_SEQPATTERN_CONV";
     "MATCH_ONEPATTERN_CONV"; "FUN_ONEPATTERN_CONV"]

  let mark_simplifier () =
    let rewrites = basic_rewrites () and congruences = basic_congs () in
    let suspect = with_marks untracked in
    let suspect_conversion (name, (pattern, conversion)) =
      let is_core = name = "GEN_BETA_CONV" && marks_of_name name = [] && conversion == GEN_BETA_CONV in
      name, (pattern, if is_core then conversion else fun term -> suspect (conversion term)) in
    set_basic_convs (List.map suspect_conversion (basic_convs ()));
    set_basic_rewrites (List.map suspect rewrites);
    set_basic_congs (List.map suspect congruences);
    verbose := false;
    let core = List.filter (fun name -> marks_of_name name = []) ["FST"; "SND"; "PAIR"; "SELECT_REFL"] in
    let lemmas = List.map (fun name -> (Server.evaluate (name ^ " : thm") : thm)) core in
    let confirmed th =
      let instance lemma = PART_MATCH I lemma (concl th) in
      try tryfind (check (fun found -> aconv (concl found) (concl th)) o instance) lemmas with Failure _ ->
      try prove (concl th, GEN_MESON_TAC 0 8 1 []) with Failure _ -> suspect th in
    let rewrites = List.map confirmed rewrites in
    set_basic_rewrites rewrites;
    set_basic_congs (List.map confirmed congruences);
    (* `define` and `define_type` prove what they return, with the simplifier's help. *)
    let is_known (name, _) = List.mem name core_conversions in
    if List.for_all (fun th -> marks th = []) rewrites && List.for_all is_known (basic_convs ())
    then begin
      let of_type (_, (induction, recursion)) = [induction; recursion] in
      definitions := !the_definitions @ List.concat_map of_type !the_inductive_types
    end
end;;
