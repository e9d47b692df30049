"""Networks that score the legal next steps of a proof."""
