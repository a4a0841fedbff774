EXTRA_DIST += test/fuzz/run test/fuzz/rules.mk $(fuzz_targets:$(srcdir)/%=%)
fuzz_targets = $(wildcard $(srcdir)/test/fuzz/*.c $(srcdir)/test/fuzz/*.dict)
