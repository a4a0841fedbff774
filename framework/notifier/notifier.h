/* The notifier framework, as init, finalize and abort see it. */
#ifndef FRAMEWORK_NOTIFIER_NOTIFIER_H
#define FRAMEWORK_NOTIFIER_NOTIFIER_H

#include "framework/context.h"

extern const weft_framework_desc_t notifier_framework;

/* After rml_open: opens every permitted component, without communicating. */
weft_status_t notifier_open(weft_t *w);

/* Once the rml has started: Weft's own warnings become notices. */
void notifier_start(weft_t *w);

/* After rml_stop. Accepts a context where notifier_open failed or never ran. */
void notifier_close(weft_t *w);

/* The process is ending: lets the components of all its contexts save what they hold. */
void notifier_abort(void);

#endif
