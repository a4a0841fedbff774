/*
 * The protocol of kv-server and kv. A request is a verb, a key and a value; the answer is the key's
 * value from before. All are strings, and NULL is no value.
 */
#ifndef CONTRIB_EXAMPLES_KV_H
#define CONTRIB_EXAMPLES_KV_H

enum {
    KV_TAG_REQUEST = 1,
    KV_TAG_ANSWER = 2
};

#endif
