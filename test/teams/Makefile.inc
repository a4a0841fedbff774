if HAVE_CHECK
check_PROGRAMS += test/teams/test_teams test/teams/member test/teams/survivor
check_PROGRAMS += test/teams/test_control test/teams/bystander test/teams/news
TESTS += test/teams/test_teams
FIRST_TESTS += test/teams/test_control
endif

test_teams_test_teams_SOURCES = test/teams/teams.c
test_teams_test_teams_LDADD = $(TEST_LIBS)
test_teams_test_teams_LDFLAGS = -no-install
test_teams_member_SOURCES = test/teams/member.c test/teams/scene.c test/teams/scene.h
test_teams_member_LDADD = libweft.la
test_teams_member_LDFLAGS = -no-install
test_teams_survivor_SOURCES = test/teams/survivor.c test/teams/scene.c test/teams/scene.h
test_teams_survivor_LDADD = libweft.la
test_teams_survivor_LDFLAGS = -no-install

if HAVE_CHECK
check_PROGRAMS += test/teams/footprint
endif
test_teams_footprint_SOURCES = test/teams/footprint.c test/teams/scene.c test/teams/scene.h
test_teams_footprint_LDADD = libweft.la
test_teams_footprint_LDFLAGS = -no-install

test_teams_test_control_SOURCES = test/teams/control.c
test_teams_test_control_LDADD = $(TEST_LIBS)
test_teams_test_control_LDFLAGS = -no-install
test_teams_bystander_SOURCES = test/teams/bystander.c test/teams/scene.c test/teams/scene.h
test_teams_bystander_LDADD = libweft.la
test_teams_bystander_LDFLAGS = -no-install
test_teams_news_SOURCES = test/teams/news.c
test_teams_news_LDADD = libweft.la
test_teams_news_LDFLAGS = -no-install
