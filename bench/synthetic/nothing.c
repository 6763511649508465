void nothing(float *y) {
    *y = 1;
}
