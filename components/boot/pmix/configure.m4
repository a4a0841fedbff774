WEFT_OPTIONAL([pmix], [PMIX], [pmix >= 4.0], [libpmix-dev])
weft_skip_boot_pmix=$weft_no_pmix
