/* Loads the library that its argument names, and calls the host functions that it has. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments) {
  void *library = dlopen(arguments[1], RTLD_LAZY);
  if (!library) return fprintf(stderr, "%s\n", dlerror()), 1;

  int (*answers)(void) = dlsym(library, "main");
  if (answers) answers();

  int (*create)(void **) = dlsym(library, "rocsparse_create_mat_descr");
  int (*set_base)(void *, int) = dlsym(library, "rocsparse_set_mat_index_base");
  int (*get_base)(void *) = dlsym(library, "rocsparse_get_mat_index_base");
  if (create) {
    void *matrix;
    int made = create(&matrix), before = get_base(matrix), set = set_base(matrix, 1);
    printf("answers %d %d %d %d %d\n", made, before, set, get_base(matrix), create(0));
  }
  return dlclose(library);
}
