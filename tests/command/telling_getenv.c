/* Names on standard error each variable of libjpeg's that is asked for. */

#include <string.h>
#include <unistd.h>

extern char** environ;

char* getenv(const char* name) {
  const size_t length = strlen(name);
  if (strcmp(name, "JPEGMEM") == 0) {
    write(2, "JPEGMEM\n", length + 1);
  }
  for (char** each = environ; each != NULL && *each != NULL; ++each) {
    if (strncmp(*each, name, length) == 0 && (*each)[length] == '=') {
      return *each + length + 1;
    }
  }
  return NULL;
}
