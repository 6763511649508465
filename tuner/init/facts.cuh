// Follows a user's source. The symbol of tiletune_facts<decltype(tiletune_describe(&kernel))> then
// holds a number for each parameter of the kernel: 16 * bytes + 8 * is_const + 4 * is_pointer +
// kind. For a pointer, all but is_pointer describe what it points to. The user's macros are in
// force here, so every name has the prefix.

template <class tiletune_T> struct tiletune_kind {
    enum { tiletune_code = 0 };
};
#define TILETUNE_KIND(type, code)                                                                  \
    template <> struct tiletune_kind<type> {                                                       \
        enum { tiletune_code = code };                                                             \
    }
#define TILETUNE_INTEGER(type)                                                                     \
    TILETUNE_KIND(signed type, 2);                                                                 \
    TILETUNE_KIND(unsigned type, 3)
TILETUNE_KIND(float, 1);
TILETUNE_KIND(double, 1);
TILETUNE_INTEGER(char);
TILETUNE_INTEGER(short);
TILETUNE_INTEGER(int);
TILETUNE_INTEGER(long);
TILETUNE_INTEGER(long long);

template <class tiletune_T, class = decltype(sizeof 0)> struct tiletune_type {
    static constexpr unsigned long tiletune_code = 0;
};
template <class tiletune_T> struct tiletune_type<tiletune_T, decltype(sizeof(tiletune_T))> {
    static constexpr unsigned long tiletune_code =
        16 * sizeof(tiletune_T) + tiletune_kind<tiletune_T>::tiletune_code;
};

template <class tiletune_T> struct tiletune_parameter : tiletune_type<tiletune_T> {};
template <class tiletune_T> struct tiletune_parameter<tiletune_T *> {
    static constexpr unsigned long tiletune_code = 4 + tiletune_type<tiletune_T>::tiletune_code;
};
template <class tiletune_T> struct tiletune_parameter<const tiletune_T *> {
    static constexpr unsigned long tiletune_code = 12 + tiletune_type<tiletune_T>::tiletune_code;
};
template <class tiletune_T>
struct tiletune_parameter<tiletune_T *__restrict__> : tiletune_parameter<tiletune_T *> {};

template <unsigned long...> struct tiletune_codes {};
template <class... tiletune_T>
__device__ tiletune_codes<tiletune_parameter<tiletune_T>::tiletune_code...>
tiletune_describe(void (*)(tiletune_T...));
template <class> __global__ void tiletune_facts() {
}
