weftinclude_HEADERS += include/weft/rml.h
componentinclude_HEADERS += include/weft/component/rml.h
libweft_la_SOURCES += framework/rml/address.c framework/rml/contact.c framework/rml/contact.h \
	framework/rml/exception.c framework/rml/flow.c framework/rml/flush.c framework/rml/hold.c \
	framework/rml/late.c \
	framework/rml/link.c framework/rml/mailbox.c framework/rml/mailbox.h framework/rml/match.c \
	framework/rml/nameset.c framework/rml/nameset.h framework/rml/packet.c framework/rml/packet.h \
	framework/rml/peer.c framework/rml/rml.c framework/rml/rml.h framework/rml/send.c \
	framework/rml/senders.c framework/rml/state.h framework/rml/undelivered.c framework/rml/uri.c
