TESTS += test/docs/completion test/docs/man
EXTRA_DIST += test/docs/completion test/docs/man test/docs/examples.py test/docs/manual.py \
	test/docs/ping.c test/docs/references.py $(wildcard $(srcdir)/test/docs/*.c.in)

test/base/stage: man $(completion_DATA)
