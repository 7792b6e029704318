!> Operators between a tensor and another, or a number.
module tritonia_operators
  use tritonia_tensor, only: apply, operand, tensor_type
  implicit none (type, external)
  private
  public :: operator(+), operator(-), operator(*), operator(/), operator(**), operator(<), &
    operator(<=), operator(>), operator(>=), max, min, operator(==), operator(/=), operator(.and.), &
    operator(.or.), operator(.not.)

  interface operator(+)
    module procedure add, integer_add
  end interface operator(+)
  interface operator(-)
    module procedure subtract, integer_subtract, negative
  end interface operator(-)
  interface operator(*)
    module procedure multiply, integer_multiply
  end interface operator(*)
  interface operator(/)
    module procedure divide, integer_divide
  end interface operator(/)
  interface operator(**)
    module procedure pow, integer_pow
  end interface operator(**)
  interface operator(<)
    module procedure less, integer_less
  end interface operator(<)
  interface operator(<=)
    module procedure less_equal, integer_less_equal
  end interface operator(<=)
  interface operator(>)
    module procedure greater, integer_greater
  end interface operator(>)
  interface operator(>=)
    module procedure greater_equal, integer_greater_equal
  end interface operator(>=)
  interface max
    module procedure maximum, integer_maximum
  end interface max
  interface min
    module procedure minimum, integer_minimum
  end interface min
  interface operator(==)
    module procedure equal
  end interface operator(==)
  interface operator(/=)
    module procedure not_equal
  end interface operator(/=)
  interface operator(.and.)
    module procedure logical_and
  end interface operator(.and.)
  interface operator(.or.)
    module procedure logical_or
  end interface operator(.or.)
  interface operator(.not.)
    module procedure logical_not
  end interface operator(.not.)

contains

  type(tensor_type) function add(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("add", [a, operand(b)])
  end function add

  type(tensor_type) function subtract(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("subtract", [a, operand(b)])
  end function subtract

  type(tensor_type) function multiply(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("multiply", [a, operand(b)])
  end function multiply

  type(tensor_type) function divide(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("quotient", [a, operand(b)])
  end function divide

  type(tensor_type) function pow(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("pow", [a, operand(b)])
  end function pow

  type(tensor_type) function less(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("less", [a, operand(b)])
  end function less

  type(tensor_type) function less_equal(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("less_equal", [a, operand(b)])
  end function less_equal

  type(tensor_type) function greater(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("greater", [a, operand(b)])
  end function greater

  type(tensor_type) function greater_equal(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("greater_equal", [a, operand(b)])
  end function greater_equal

  type(tensor_type) function maximum(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("maximum", [a, operand(b)])
  end function maximum

  type(tensor_type) function minimum(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("minimum", [a, operand(b)])
  end function minimum

  type(tensor_type) function equal(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("equal", [a, operand(b)])
  end function equal

  type(tensor_type) function not_equal(a, b) result(y)
    type(tensor_type), intent(in) :: a
    class(*), intent(in) :: b

    y = apply("not_equal", [a, operand(b)])
  end function not_equal

  type(tensor_type) function integer_add(a, b) result(y)
    integer, intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("add", [operand(a), b])
  end function integer_add

  type(tensor_type) function integer_subtract(a, b) result(y)
    integer, intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("subtract", [operand(a), b])
  end function integer_subtract

  type(tensor_type) function integer_multiply(a, b) result(y)
    integer, intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("multiply", [operand(a), b])
  end function integer_multiply

  type(tensor_type) function integer_divide(a, b) result(y)
    integer, intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("quotient", [operand(a), b])
  end function integer_divide

  type(tensor_type) function integer_pow(a, b) result(y)
    integer, intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("pow", [operand(a), b])
  end function integer_pow

  type(tensor_type) function integer_less(a, b) result(y)
    integer, intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("less", [operand(a), b])
  end function integer_less

  type(tensor_type) function integer_less_equal(a, b) result(y)
    integer, intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("less_equal", [operand(a), b])
  end function integer_less_equal

  type(tensor_type) function integer_greater(a, b) result(y)
    integer, intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("greater", [operand(a), b])
  end function integer_greater

  type(tensor_type) function integer_greater_equal(a, b) result(y)
    integer, intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("greater_equal", [operand(a), b])
  end function integer_greater_equal

  type(tensor_type) function integer_maximum(a, b) result(y)
    integer, intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("maximum", [operand(a), b])
  end function integer_maximum

  type(tensor_type) function integer_minimum(a, b) result(y)
    integer, intent(in) :: a
    type(tensor_type), intent(in) :: b

    y = apply("minimum", [operand(a), b])
  end function integer_minimum

  type(tensor_type) function logical_and(a, b) result(y)
    type(tensor_type), intent(in) :: a, b

    y = apply("logical_and", [a, b])
  end function logical_and

  type(tensor_type) function logical_or(a, b) result(y)
    type(tensor_type), intent(in) :: a, b

    y = apply("logical_or", [a, b])
  end function logical_or

  type(tensor_type) function negative(a) result(y)
    type(tensor_type), intent(in) :: a

    y = apply("negative", [a])
  end function negative

  type(tensor_type) function logical_not(a) result(y)
    type(tensor_type), intent(in) :: a

    y = apply("logical_not", [a])
  end function logical_not

end module tritonia_operators
