#!/bin/sh
# Makes configure. Run it again after adding or removing a Makefile.inc or a configure.m4.
set -eu
cd "$(dirname "$0")"
export LC_ALL=C
mkdir -p build-aux

folders="base components contrib docs dss framework test tools util"
fragments() {
    for folder in $folders; do
        [ ! -d "$folder" ] || find "$folder" -name "$1"
    done | sort
}

# Prints "framework name" for each component.
components() {
    fragments Makefile.inc | sed -n 's|^components/\([^/]*\)/\([^/]*\)/Makefile.inc$|\1 \2|p'
}

# An unchanged file keeps its time, so that nothing is rebuilt for it.
update() {
    cat >"$1.new"
    if cmp -s "$1.new" "$1"; then rm "$1.new"; else mv "$1.new" "$1"; fi
}

{
    fragments configure.m4 | sed 's/.*/m4_include([&])/'
    components | sed 's/\(.*\) \(.*\)/WEFT_COMPONENT([\1], [\2])/'
} | update build-aux/fragments.m4

{
    components | while read -r framework name; do
        cat <<END
if BUILD_${framework}_$name
component_LTLIBRARIES += weft/weft_${framework}_$name.la
endif
if BUILTIN_${framework}_$name
BUILTIN_OBJECTS += builtin/${framework}_$name.lo
BUILTIN_LIBS += \$(weft_weft_${framework}_${name}_la_LIBADD)
endif
builtin/${framework}_$name.lo: \$(weft_weft_${framework}_${name}_la_OBJECTS)
weft_weft_${framework}_${name}_la_LDFLAGS = \$(COMPONENT_LDFLAGS)
END
    done
    fragments Makefile.inc | sed 's/^/include /'
} | update build-aux/fragments.am

autoreconf --install
