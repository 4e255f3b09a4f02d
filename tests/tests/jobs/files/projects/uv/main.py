import sys

import greeting

print(greeting.TEXT)
print(sys.base_prefix)
