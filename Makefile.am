# Each folder adds to these variables from its own Makefile.inc, which autogen.sh finds.
ACLOCAL_AMFLAGS = -I m4

# Tools, components and examples reach the library through include/ alone; .ci/run checks that.
AM_CPPFLAGS = -D_GNU_SOURCE $(DEBUG_CPPFLAGS) -I$(srcdir)/include -I$(srcdir) $(LIBEVENT_CFLAGS) \
	$(HWLOC_CFLAGS) $(LIBELF_CFLAGS) $(SODIUM_CFLAGS) $(JANSSON_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden -fno-semantic-interposition -fno-plt \
	$(JUMP_CFLAGS) -Wall -Wextra

# $(call path_from,A,B) is folder B as seen from A; absolute, unless both are inside the prefix.
path_from = $(shell realpath -ms --relative-base='$(prefix)' --relative-to='$1' '$2')

# Installed programs find the library from where they are, so that the prefix can be moved.
AM_LDFLAGS = -Wl,-rpath,'$$ORIGIN/$(shell realpath -ms --relative-to='$(bindir)' '$(libdir)')'

lib_LTLIBRARIES = libweft.la
libweft_la_SOURCES =
libweft_la_LIBADD = $(LIBEVENT_LIBS) $(LIBELF_LIBS) $(SODIUM_LIBS) $(LTDL_LIBS)
libweft_la_LDFLAGS = -version-info 1:0:1 -Wl,-z,nodelete -Wl,-Bsymbolic-functions \
	-Wl,--version-script=$(srcdir)/libweft.map
EXTRA_libweft_la_DEPENDENCIES = libweft.map

# Binding at load makes a missing symbol a refusal instead of a crash.
componentdir = $(libdir)/weft
component_LTLIBRARIES =
COMPONENT_LDFLAGS = -module -avoid-version -shared -Wl,-z,now

weftincludedir = $(includedir)/weft
weftinclude_HEADERS =
componentincludedir = $(includedir)/weft/component
componentinclude_HEADERS =

bin_PROGRAMS =
noinst_PROGRAMS =
noinst_LTLIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
check_DATA =
# A long test in a late folder starts first, so that the run does not end with it alone.
FIRST_TESTS =
TESTS = $(FIRST_TESTS)
BUILT_SOURCES =
CLEANFILES =
CLEANFOLDERS =
EXTRA_DIST = CHANGELOG.md README.md autogen.sh libweft.map .ci .clang-format .clang-tidy .gitignore
dist_doc_DATA = $(wildcard $(addprefix $(srcdir)/docs/*.,md png svg))

# Nothing else would notice a script or a data file that no fragment lists.
dist-hook:
	@test ! -e '$(srcdir)/.git' || git -C '$(srcdir)' ls-files | { \
		status=0; \
		while read -r file; do \
			test -e "$(distdir)/$$file" || { echo "$$file is not in EXTRA_DIST" >&2; status=1; }; \
		done; \
		exit $$status; \
	}

# The library looks for components in weft/ beside itself, in the build tree too.
all-local: libweft.la
	@ln -sfn ../weft/.libs .libs/weft

clean-local:
	rm -rf $(CLEANFOLDERS)

# Installing a component relinks it against the installed library, so `make -j` needs the order.
# Automake would take the target's plain name for a replacement of its own rule.
install_components = install-componentLTLIBRARIES
$(install_components): install-libLTLIBRARIES

include library.am
include package.am
include build-aux/fragments.am
