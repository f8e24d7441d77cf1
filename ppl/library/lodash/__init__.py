"""The functions of lodash 4 that call no function; the others are in `prelude/lodash.ppl`."""
