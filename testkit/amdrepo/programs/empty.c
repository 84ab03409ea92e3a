/* A library that only has to be found. */
const char *built_for(void) { return RELEASE; }
