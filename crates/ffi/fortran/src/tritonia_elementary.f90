!> Functions of each element of a tensor. Those that Fortran has are extended.
module tritonia_elementary
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use tritonia_tensor, only: apply, operand, refused, tensor_type, word
  implicit none (type, external)
  private
  public :: abs, sqrt, exp, log, log10, sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, &
    acosh, atanh, erf, erfc, floor, ceiling, aint, atan2, hypot, sign, mod, modulo, sigmoid, relu, &
    softplus, detach, merge, real, int

  interface abs
    module procedure abs_of
  end interface abs
  interface sqrt
    module procedure sqrt_of
  end interface sqrt
  interface exp
    module procedure exp_of
  end interface exp
  interface log
    module procedure log_of
  end interface log
  interface log10
    module procedure log10_of
  end interface log10
  interface sin
    module procedure sin_of
  end interface sin
  interface cos
    module procedure cos_of
  end interface cos
  interface tan
    module procedure tan_of
  end interface tan
  interface asin
    module procedure asin_of
  end interface asin
  interface acos
    module procedure acos_of
  end interface acos
  interface atan
    module procedure atan_of
  end interface atan
  interface sinh
    module procedure sinh_of
  end interface sinh
  interface cosh
    module procedure cosh_of
  end interface cosh
  interface tanh
    module procedure tanh_of
  end interface tanh
  interface asinh
    module procedure asinh_of
  end interface asinh
  interface acosh
    module procedure acosh_of
  end interface acosh
  interface atanh
    module procedure atanh_of
  end interface atanh
  interface erf
    module procedure erf_of
  end interface erf
  interface erfc
    module procedure erfc_of
  end interface erfc
  interface floor
    module procedure floor_of
  end interface floor
  interface ceiling
    module procedure ceiling_of
  end interface ceiling
  interface aint
    module procedure aint_of
  end interface aint
  interface atan2
    module procedure atan2_of
  end interface atan2
  interface hypot
    module procedure hypot_of
  end interface hypot
  interface sign
    module procedure sign_of
  end interface sign
  interface mod
    module procedure mod_of
  end interface mod
  interface modulo
    module procedure modulo_of
  end interface modulo
  interface real
    module procedure real_of
  end interface real
  interface int
    module procedure int_of
  end interface int
  interface merge
    module procedure merge_of
  end interface merge

contains

  type(tensor_type) function abs_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("abs", [x])
  end function abs_of

  type(tensor_type) function sqrt_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("sqrt", [x])
  end function sqrt_of

  type(tensor_type) function exp_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("exp", [x])
  end function exp_of

  type(tensor_type) function log_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("log", [x])
  end function log_of

  type(tensor_type) function log10_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("log10", [x])
  end function log10_of

  type(tensor_type) function sin_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("sin", [x])
  end function sin_of

  type(tensor_type) function cos_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("cos", [x])
  end function cos_of

  type(tensor_type) function tan_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("tan", [x])
  end function tan_of

  type(tensor_type) function asin_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("asin", [x])
  end function asin_of

  type(tensor_type) function acos_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("acos", [x])
  end function acos_of

  type(tensor_type) function atan_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("atan", [x])
  end function atan_of

  type(tensor_type) function sinh_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("sinh", [x])
  end function sinh_of

  type(tensor_type) function cosh_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("cosh", [x])
  end function cosh_of

  type(tensor_type) function tanh_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("tanh", [x])
  end function tanh_of

  type(tensor_type) function asinh_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("asinh", [x])
  end function asinh_of

  type(tensor_type) function acosh_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("acosh", [x])
  end function acosh_of

  type(tensor_type) function atanh_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("atanh", [x])
  end function atanh_of

  type(tensor_type) function erf_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("erf", [x])
  end function erf_of

  type(tensor_type) function erfc_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("erfc", [x])
  end function erfc_of

  type(tensor_type) function floor_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("floor", [x])
  end function floor_of

  type(tensor_type) function ceiling_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("ceil", [x])
  end function ceiling_of

  type(tensor_type) function aint_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("trunc", [x])
  end function aint_of

  type(tensor_type) function atan2_of(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("atan2", [a, operand(b)])
  end function atan2_of

  type(tensor_type) function hypot_of(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("hypot", [a, operand(b)])
  end function hypot_of

  type(tensor_type) function sign_of(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("copysign", [a, operand(b)])
  end function sign_of

  type(tensor_type) function mod_of(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("fmod", [a, operand(b)])
  end function mod_of

  type(tensor_type) function modulo_of(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("remainder", [a, operand(b)])
  end function modulo_of

  type(tensor_type) function sigmoid(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("sigmoid", [x])
  end function sigmoid

  type(tensor_type) function relu(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("relu", [x])
  end function relu

  type(tensor_type) function softplus(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("softplus", [x])
  end function softplus

  !> The same values, through which no derivative passes.
  type(tensor_type) function detach(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("stop_gradient", [x])
  end function detach

  type(tensor_type) function merge_of(tsource, fsource, mask) result(y)
    class(*), intent(in) :: tsource, fsource
    type(tensor_type), intent(in) :: mask

    y = apply("where", [mask, operand(tsource), operand(fsource)])
  end function merge_of

  type(tensor_type) function real_of(x, kind) result(y)
    type(tensor_type), intent(in) :: x
    integer, intent(in), optional :: kind
    integer :: wanted

    wanted = real32
    if (digits(1.0) > digits(1.0_real32)) wanted = real64
    if (present(kind)) wanted = kind
    y = apply("cast", [x, word(default=trim(merge("f64", "f32", wanted == real64)))])
    if (wanted /= real32 .and. wanted /= real64) y = refused("`kind` must be `real32` or `real64`")
  end function real_of

  type(tensor_type) function int_of(x) result(y)
    type(tensor_type), intent(in) :: x

    y = apply("cast", [x, word(default="i64")])
  end function int_of

end module tritonia_elementary
