! The operators with a real of the kind `wp` on the left of a tensor.
  public :: operator(+), operator(-), operator(*), operator(/), operator(**), operator(<), &
    operator(<=), operator(>), operator(>=), max, min

  interface operator(+)
    module procedure add
  end interface operator(+)
  interface operator(-)
    module procedure subtract
  end interface operator(-)
  interface operator(*)
    module procedure multiply
  end interface operator(*)
  interface operator(/)
    module procedure divide
  end interface operator(/)
  interface operator(**)
    module procedure pow
  end interface operator(**)
  interface operator(<)
    module procedure less
  end interface operator(<)
  interface operator(<=)
    module procedure less_equal
  end interface operator(<=)
  interface operator(>)
    module procedure greater
  end interface operator(>)
  interface operator(>=)
    module procedure greater_equal
  end interface operator(>=)
  interface max
    module procedure maximum
  end interface max
  interface min
    module procedure minimum
  end interface min

contains

  type(tensor_type) function add(a, b) result(y)
    real(wp), intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("add", [operand(a), b])
  end function add

  type(tensor_type) function subtract(a, b) result(y)
    real(wp), intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("subtract", [operand(a), b])
  end function subtract

  type(tensor_type) function multiply(a, b) result(y)
    real(wp), intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("multiply", [operand(a), b])
  end function multiply

  type(tensor_type) function divide(a, b) result(y)
    real(wp), intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("quotient", [operand(a), b])
  end function divide

  type(tensor_type) function pow(a, b) result(y)
    real(wp), intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("pow", [operand(a), b])
  end function pow

  type(tensor_type) function less(a, b) result(y)
    real(wp), intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("less", [operand(a), b])
  end function less

  type(tensor_type) function less_equal(a, b) result(y)
    real(wp), intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("less_equal", [operand(a), b])
  end function less_equal

  type(tensor_type) function greater(a, b) result(y)
    real(wp), intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("greater", [operand(a), b])
  end function greater

  type(tensor_type) function greater_equal(a, b) result(y)
    real(wp), intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("greater_equal", [operand(a), b])
  end function greater_equal

  type(tensor_type) function maximum(a, b) result(y)
    real(wp), intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("maximum", [operand(a), b])
  end function maximum

  type(tensor_type) function minimum(a, b) result(y)
    real(wp), intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("minimum", [operand(a), b])
  end function minimum
