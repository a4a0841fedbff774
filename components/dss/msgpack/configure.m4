dnl msgpack-c renamed its pkg-config module in version 6.
PKG_CHECK_EXISTS([msgpack-c], [weft_msgpack_module=msgpack-c], [weft_msgpack_module=msgpack])
WEFT_OPTIONAL([msgpack], [MSGPACK], [$weft_msgpack_module], [libmsgpack-dev])
weft_skip_dss_msgpack=$weft_no_msgpack
