/*
 * Credits, free of I/O. A receiver gives each sender a floor, and lends more from a fixed bank to
 * those that stall; when the bank runs short it asks the idle and the greedy for credits back. The
 * scheme is that of GASNet's Portals conduit, except that a credit is a frame, loans double, and
 * only the lender keeps history.
 */
#ifndef FRAMEWORK_CONDUIT_CREDIT_H
#define FRAMEWORK_CONDUIT_CREDIT_H

#include "util/list.h"

#include <stdint.h>

/* A sender's side. window - available are in use. */
struct credit_window {
    uint32_t available;
    uint32_t window;
    uint32_t debt; /* credits asked back that were in use, to be given up as they return */
};

/* The receiver's side of one sender's window. */
struct credit_loan {
    uint32_t owed;      /* frames dealt with, whose credits have not gone back */
    uint32_t threshold; /* of `owed`, at which an empty reply is due */
    uint32_t size;
    uint32_t revoking; /* credits asked back, and not yet returned */
    uint64_t heat;     /* frames received, quartered at each epoch */
    uint64_t epoch;    /* when `heat` was last brought up to date */
    struct list node;  /* among the bank's borrowers, while size > floor */
};

struct credit_bank {
    /* The owner sets these four before credit_bank_init. A bank of 0 gives static windows. */
    uint32_t floor;
    uint32_t max;
    uint32_t total;
    uint32_t epoch_frames;

    uint32_t frames; /* in this epoch */
    uint64_t epoch;
    uint32_t free;
    uint32_t revocations; /* that the last stall may still cause */
    uint64_t short_until; /* the epoch up to which nobody grows past a fair share */
    uint32_t borrower_count;
    struct list borrowers;
};

void credit_bank_init(struct credit_bank *bank);
void credit_loan_init(const struct credit_bank *bank, struct credit_loan *loan);

/* The sender is gone: all that it borrowed is free again. */
void credit_loan_fini(struct credit_bank *bank, struct credit_loan *loan);

void credit_cool(const struct credit_bank *bank, struct credit_loan *loan);

/* Takes what is owed, for a reply to carry. */
static inline uint32_t credit_repay(struct credit_bank *bank, struct credit_loan *loan)
{
    uint32_t owed = loan->owed;
    loan->owed = 0;
    bank->frames += owed;
    if (bank->frames >= bank->epoch_frames) {
        bank->frames = 0;
        bank->epoch++;
    }
    if (loan->epoch != bank->epoch)
        credit_cool(bank, loan);
    loan->heat += owed;
    return owed;
}

/* The sender has stalled. Returns the credits to grant it, which may be none. */
uint32_t credit_lend(struct credit_bank *bank, struct credit_loan *loan);

/* After credit_lend: the next loan from which to ask `revoking` credits back, or NULL. */
struct credit_loan *credit_scavenge(struct credit_bank *bank);

/* Pays what it can of the debt, never with a credit that is in use. Returns how many to return. */
uint32_t credit_yield(struct credit_window *window);

/* These four take numbers from the wire, and return false if they cannot be true. */
bool credit_take_back(struct credit_bank *bank, struct credit_loan *loan, uint64_t count);
bool credit_owe(struct credit_window *window, uint64_t count);
bool credit_borrow(struct credit_window *window, uint64_t count, uint32_t limit);

static inline bool credit_regain(struct credit_window *window, uint32_t count)
{
    if (count > window->window - window->available)
        return false;
    window->available += count;
    return true;
}

#endif
