# What markdown.awk and header.awk share. Both are given `page`, `section` and `version`.

function begin_page(names, summary) {
    print ".\\\" -*- coding: utf-8 -*-"
    printf ".TH %s %s \"\" \"Weft %s\" \"Weft Manual\"\n", escaped(toupper(page)), section, version
    print ".nh\n.ad l\n.SH NAME"
    print escaped(names) " \\- " escaped(summary)
}

# Text in which roff finds no request, and whose quotes and dashes can be pasted into a shell.
function escaped(text,    out, c, i) {
    for (i = 1; i <= length(text); i++) {
        c = substr(text, i, 1)
        out = out (c in escapes ? escapes[c] : c)
    }
    return (text ~ /^\./ ? "\\&" : "") out
}

function trimmed(text) {
    sub(/^ +/, "", text)
    sub(/ +$/, "", text)
    return text
}

BEGIN {
    escapes["\\"] = "\\e"
    escapes["-"] = "\\-"
    escapes["'"] = "\\(aq"
    escapes["\""] = "\\(dq"
    escapes["`"] = "\\(ga"
    escapes["^"] = "\\(ha"
    escapes["~"] = "\\(ti"
}
