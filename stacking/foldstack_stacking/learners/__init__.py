"""The meta-learners. `base` holds their contract and `registry` lists them."""
