MAN_TOOLS = docs/man/generate docs/man/header.awk docs/man/markdown.awk docs/man/roff.awk
EXTRA_DIST += $(MAN_TOOLS) docs/parameter-reference.py
CLEANFOLDERS += man

# Which pages there are depends on the headers, so man_MANS cannot list them.
all-local: man
man: $(MAN_TOOLS) $(HEADERS) $(wildcard $(srcdir)/docs/*.md) Makefile
	$(AM_V_GEN)rm -rf $@ $@.new && \
		AWK='$(AWK)' $(srcdir)/docs/man/generate $@.new '$(VERSION)' '$(docdir)' && mv $@.new $@

install-data-local: install-man-pages
install-man-pages: man
	cd man && for folder in *; do \
		$(MKDIR_P) '$(DESTDIR)$(mandir)'/$$folder && \
			$(INSTALL_DATA) $$folder/* '$(DESTDIR)$(mandir)'/$$folder || exit; \
	done

uninstall-local: uninstall-man-pages
uninstall-man-pages: man
	cd man && for page in */*; do rm -f '$(DESTDIR)$(mandir)'/$$page; done

.PHONY: install-man-pages uninstall-man-pages
