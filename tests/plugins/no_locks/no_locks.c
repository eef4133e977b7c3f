/* No plugin: preloaded, it stands in for a file system whose locks do not work. */
#include <errno.h>

int flock(int file, int operation);

int flock(int file, int operation)
{
    (void)file, (void)operation;
    errno = ENOLCK;
    return -1;
}
