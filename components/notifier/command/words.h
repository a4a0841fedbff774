/* A command line as words. Lists end with NULL. */
#ifndef COMPONENTS_NOTIFIER_COMMAND_WORDS_H
#define COMPONENTS_NOTIFIER_COMMAND_WORDS_H

#include <weft/component/notifier.h>

/* Splits at blanks, with a shell's quotes and backslashes. WEFT_ERR_SETTING if that fails. */
weft_status_t words_split(const char *line, char ***words);

/* Replaces $s, $S, $e, $m, $r, $h and $$ in each word but the first. NULL without memory. */
char **words_fill(char *const *words, const weft_notice_t *notice);

void words_free(char **words);

#endif
