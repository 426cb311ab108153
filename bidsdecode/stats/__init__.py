"""P-values, tests over participants, prevalence, and corrections for maps."""
