# Turns a page of docs/ into a man page. A block of code right under the title is the synopsis,
# and a table's rows become tagged paragraphs, which fit any terminal.
#
# It is also given `summary`, and in the environment `docdir` and generate's table of `pages`.

function reference(file) {
    if (file in man_name)
        return "\\fB" escaped(man_name[file]) "\\fR(" man_section[file] ")"
    return "\\fI" escaped(file) "\\fR"
}

function link(text, target,    stem) {
    sub(/#.*/, "", target)
    if (target == "")
        return inline(text)
    sub(/^\.\.\//, "", target)
    gsub(/`/, "", text)
    stem = substr(target, 1, length(target) - length(".md"))
    if (text == target || text == (target in man_name ? man_name[target] : stem))
        return reference(target)
    return escaped(text) " (" reference(target) ")"
}

function inline(text,    out, mark, middle) {
    while (match(text, /`[^`]+`|\*\*[^*]+\*\*|\*[a-z][^*`]*\*|\[[^]]+\]\([^)]+\)/)) {
        out = out escaped(substr(text, 1, RSTART - 1))
        mark = substr(text, RSTART, RLENGTH)
        text = substr(text, RSTART + RLENGTH)
        if (mark ~ /^\[/) {
            middle = index(mark, "](")
            out = out link(substr(mark, 2, middle - 2),
                           substr(mark, middle + 2, length(mark) - middle - 2))
        } else if (mark ~ /^\*\*/) {
            out = out "\\fB" inline(substr(mark, 3, length(mark) - 4)) "\\fR"
        } else {
            out = out (mark ~ /^`/ ? "\\fB" : "\\fI") \
                escaped(substr(mark, 2, length(mark) - 2)) "\\fR"
        }
    }
    return out escaped(text)
}

function heading(request, text) {
    gsub(/`/, "", text)
    print request " " escaped(text)
    described = 1
}

function describe() {
    if (!described)
        heading(".SH", "DESCRIPTION")
}

# Marks may span lines, so a paragraph is converted whole.
function end_paragraph() {
    if (paragraph != "") {
        describe()
        print opening "\n" inline(paragraph)
    }
    paragraph = ""
}

function row(line,    cells, count, i) {
    count = split(line, cells, / *\| */) - 1
    if (!columns) {
        columns = split(line, labels, / *\| */) - 2
        return
    }
    describe()
    print ".TP\n\\&" inline(cells[2])
    for (i = 3; i <= count; i++)
        if (cells[i] != "")
            print (columns > 2 ? inline(labels[i]) ": " : "") inline(cells[i]) "\n.br"
}

BEGIN {
    page_count = split(ENVIRON["pages"], lines, "\n")
    for (i = 1; i <= page_count; i++) {
        split(lines[i], words, " ")
        files[i] = words[1]
        man_name[words[1]] = words[2]
        man_section[words[1]] = words[3]
    }
    begin_page(page, summary)
}

/^```/ {
    end_paragraph()
    in_code = !in_code
    if (!in_code)
        print ".fi" (described ? "\n.RE" : "")
    else
        print (described ? ".PP\n.RS 4" : ".SH SYNOPSIS") "\n.nf"
    next
}
in_code { print escaped($0); next }

/^# / || /^<!--.*-->$/ || /^\|[-|]+$/ { next }
/^\|/ { row($0); next }
{ columns = 0 }
/^(#|- |[0-9]+\. |$)/ { end_paragraph() }
/^$/ { next }
/^## / { heading(".SH", toupper(substr($0, 4))); next }
/^#/ { heading(".SS", substr($0, length($1) + 2)); next }
/^(- |[0-9]+\. )/ {
    opening = $1 == "-" ? ".IP \\(bu 2" : ".IP " $1 " 3"
    paragraph = substr($0, length($1) + 2)
    next
}
paragraph == "" { opening = ".PP" }
{ paragraph = trimmed(paragraph " " trimmed($0)) }

END {
    end_paragraph()
    print ".SH SEE ALSO"
    for (i = 1; i <= page_count; i++)
        if (files[i] != FILENAME)
            print reference(files[i]) ","
    print "and the rest of the manual, in \\fI" escaped(ENVIRON["docdir"]) "\\fP."
}
