"""Higher-order logic as HOL Light has it: types, terms, the kernel and the printer."""
