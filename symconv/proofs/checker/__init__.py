"""The trusted part of a proof: lemmas, the rules that apply them, and the replay of a certificate through those."""
