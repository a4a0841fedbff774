EXTRA_DIST += contrib/completion/weft.bash

# bash-completion loads the file that has the command's name.
completiondir = $(datadir)/bash-completion/completions
completion_DATA = $(addprefix contrib/completion/weft-,bench check info run)
CLEANFILES += $(completion_DATA)
$(completion_DATA): contrib/completion/weft.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $< >$@
