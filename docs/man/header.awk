# Turns a public header into a man page: each run of declarations, and then the comment above it.
# Writes the names of its functions, and of macros that take arguments, to the file `names_file`.
#
# It is also given `header`, as a program includes it.

function emit(line) {
    body = body line "\n"
}

function emphasised(text,    out) {
    text = escaped(text)
    while (match(text, /\\\(ga[^ ]+\\\(ga|(weft|WEFT)_[A-Za-z0-9_]+/)) {
        out = out substr(text, 1, RSTART - 1)
        if (substr(text, RSTART, 1) == "\\")
            out = out "\\fI" substr(text, RSTART + 4, RLENGTH - 8) "\\fP"
        else
            out = out "\\fB" substr(text, RSTART, RLENGTH) "\\fP"
        text = substr(text, RSTART + RLENGTH)
    }
    return out text
}

# A comment's indented lines are an example or a table, and keep their shape.
function prose(text,    lines, count, i, out) {
    count = split(text, lines, "\n")
    for (i = 1; i <= count; i++) {
        if (lines[i] == "")
            out = out ".sp"
        else if (lines[i] ~ /^ /)
            out = out ".nf\n" escaped(lines[i]) "\n.fi"
        else
            out = out (lines[i] ~ /^- / ? ".br\n" : "") emphasised(lines[i])
        out = out (i < count ? "\n" : "")
    }
    return out
}

# One declaration or member, wrapped to the terminal.
function code(text, indent) {
    if (!shown++)
        emit(".PP")
    gsub(/[ \n]+/, " ", text)
    gsub(/ \*\//, "\\~*/", text)
    emit(".in +" indent + 4 "n\n.ti -4n\n" text "\n.in")
}

function declare(text,    name) {
    gsub(/WEFT_API | *WEFT_PRINTF\([0-9]+\)|static inline /, "", text)
    if (match(text, /^#define [A-Za-z0-9_]+/)) {
        name = substr(text, 9, RLENGTH - 8)
        if (name ~ /_$|_H$|^WEFT_(API|PRINTF|BEGIN_DECLS|END_DECLS)$/ || seen[name]++)
            return
        # A macro's body is shown only if it is a plain value.
        if (match(text, /^#define [A-Za-z0-9_]+\([^)]*\)/))
            text = substr(text, 1, RLENGTH)
        else if (text ~ /[\\{]/)
            text = "#define " name
    }
    if (!depth && text !~ /^typedef/ && match(text, /(weft|WEFT)_[A-Za-z0-9_]+\(/)) {
        name = substr(text, RSTART, RLENGTH - 1)
        names = names ", " name
        print name >names_file
    }
    text = depth ? escaped(text) : bold_name(text)
    code(text ~ /\);$/ ? breaking_at_commas(text) : text, 4 * depth)
}

function breaking_at_commas(text) {
    gsub(/[ \n]+/, "\\~", text)
    gsub(/,\\~/, ", ", text)
    gsub(/\(/, "(\\:", text)
    return text
}

function bold_name(text,    start, size) {
    if (!match(text, /^#define [A-Za-z0-9_]+/) && !match(text, /weft_[a-z0-9_]+ ?[(;{]/))
        return escaped(text)
    start = text ~ /^#/ ? 9 : RSTART
    size = RSTART + RLENGTH - start - (text !~ /^#/)
    return escaped(substr(text, 1, start - 1)) "\\fB" substr(text, start, size) "\\fP" \
        escaped(substr(text, start + size))
}

# A comment with nothing under it is a heading, or else a paragraph.
function end_run() {
    if (comment != "" && shown)
        emit(".RS 4\n.PP\n" prose(comment) "\n.RE")
    else if (comment != "" && !declared)
        emit(comment ~ /[.:\n]/ ? ".PP\n" prose(comment) : ".SS " escaped(comment))
    comment = ""
    shown = declared = 0
}

function take_comment(text) {
    gsub(/^ *\/\*( |\n +\* )|[ \n]*\*\/$/, "", text)
    gsub(/\n +\* ?/, "\n", text)
    # Where the formatter is off, macros are at work, and comments say how.
    if (text ~ /^clang-format/)
        unformatted = text ~ /off/
    if (unformatted || text ~ /^(clang-format|NOLINT)/)
        return
    if (overview == "") {
        overview = text
    } else if (depth) {
        code(escaped("/* " text " */"), 4 * depth)
    } else {
        end_run()
        comment = text
    }
}

function is_whole(text) {
    if (text ~ /^ *\/\*/)
        return text ~ /\*\/$/
    sub(/\/\*.*/, "", text)
    return text !~ /\\$/ && gsub(/\(/, "(", text) == gsub(/\)/, ")", text)
}

in_function { in_function = $0 != "}"; next }
/^\{$/ { in_function = 1; next }
{
    unit = unit == "" ? $0 : unit "\n" $0
    if (!is_whole(unit))
        next
    line = unit
    unit = ""
}
line ~ /^ *\/\*/ { take_comment(line); next }
line ~ /^#include <weft\// { related = related " " substr($2, 2, length($2) - 4) }
line ~ /^(#(if|el|endif|include|pragma)|WEFT_(BEGIN|END)_DECLS)/ { next }
line == "" { if (depth) emit(".sp"); else end_run(); next }
{
    declared = 1
    depth -= line ~ /^ *\}/
    declare(trimmed(line))
    depth += line ~ /^[^#].*\{$/
}

END {
    end_run()
    summary = overview
    gsub(/\n/, " ", summary)
    sub(/[.:]( .*)?$/, "", summary)
    begin_page(page names, summary)
    print ".SH SYNOPSIS\n.B #include <" header ">"
    print ".PP\nBuild with \\fB" escaped("pkg-config --cflags --libs weft") "\\fP."
    print ".SH DESCRIPTION\n" prose(overview)
    printf "%s.SH SEE ALSO\n", body
    gsub(/\//, "-", related)
    count = split(related, others, " ")
    for (i = 1; i <= count; i++)
        print ".BR " escaped(others[i]) " (3),"
    print ".BR weft (7)"
}
