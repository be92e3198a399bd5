// SPDX-License-Identifier: GPL-2.0-or-later
// Python as a library, in a program of another name.

int Py_BytesMain(int count, char** words);

int main(int count, char** words) {
  return Py_BytesMain(count, words);
}
