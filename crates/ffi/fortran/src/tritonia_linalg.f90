!> Products, solvers and decompositions of the matrices on the first two dimensions.
!>
!> The library sees each matrix transposed.
module tritonia_linalg
  use tritonia_tensor, only: apply, items, operand, rank_of, refused, tensor_type, word
  implicit none (type, external)
  private
  public :: matmul, dot_product, outer, einsum, solve, solve_tridiagonal, least_squares, inverse, det
  public :: log_det, cholesky, eigh, svd, qr

  interface matmul
    module procedure matmul_of
  end interface matmul
  interface dot_product
    module procedure dot_product_of
  end interface dot_product

contains

  type(tensor_type) function turned(a) result(y)
    type(tensor_type), intent(in) :: a

    y = apply("matrix_transpose", [a])
  end function turned

  type(tensor_type) function matmul_of(a, b) result(y)
    type(tensor_type), intent(in) :: a, b

    y = apply("matmul", [b, a])
  end function matmul_of

  !> Along the first dimension.
  type(tensor_type) function dot_product_of(a, b) result(y)
    type(tensor_type), intent(in) :: a, b

    y = apply("vecdot", [a, b, operand(-1)])
  end function dot_product_of

  !> `y(i, j, ..)` is `a(i, ..) * b(j, ..)`.
  type(tensor_type) function outer(a, b) result(y)
    type(tensor_type), intent(in) :: a, b

    y = einsum("i...,j...->ij...", [a, b])
  end function outer

  !> Each term has a letter for each dimension, as in "ij,jk->ik".
  type(tensor_type) function einsum(equation, operands) result(y)
    character(*), intent(in) :: equation
    type(tensor_type), intent(in) :: operands(:)
    character(len(equation)) :: reversed
    integer :: i, start, finish

    reversed = equation
    start = 1
    do while (start <= len(equation))
      finish = start + scan(equation(start:) // ",", ",->") - 2
      do i = start, finish
        reversed(i:i) = equation(start + finish - i:start + finish - i)
      end do
      start = finish + 2
    end do
    if (index(equation, "->") == 0) then
      y = refused("einsum: the equation needs `->` and the letters of its result")
    else
      y = apply("einsum", [word(default=reversed), operands])
    end if
  end function einsum

  !> With fewer dimensions than `a`, `b` holds vectors.
  type(tensor_type) function solved(name, a, b) result(y)
    character(*), intent(in) :: name
    type(tensor_type), intent(in) :: a, b

    if (rank_of(b) >= rank_of(a)) then
      y = turned(apply(name, [turned(a), turned(b)]))
    else
      y = apply(name, [turned(a), apply("expand_dims", [b, operand(-1)])])
      y = apply("squeeze", [y, operand(-1)])
    end if
  end function solved

  type(tensor_type) function solve(a, b) result(y)
    type(tensor_type), intent(in) :: a, b

    y = solved("solve", a, b)
  end function solve

  type(tensor_type) function least_squares(a, b) result(y)
    type(tensor_type), intent(in) :: a, b

    y = solved("lstsq", a, b)
  end function least_squares

  !> Row `i` is `lower(i)*x(i - 1) + diagonal(i)*x(i) + upper(i)*x(i + 1) = b(i)`.
  type(tensor_type) function solve_tridiagonal(lower, diagonal, upper, b) result(y)
    class(*), intent(in) :: lower, diagonal, upper
    type(tensor_type), intent(in) :: b

    y = apply("solve_tridiagonal", [operand(lower), operand(diagonal), operand(upper), b])
  end function solve_tridiagonal

  type(tensor_type) function inverse(a) result(y)
    type(tensor_type), intent(in) :: a

    y = apply("inv", [a])
  end function inverse

  type(tensor_type) function det(a) result(y)
    type(tensor_type), intent(in) :: a

    y = apply("det", [a])
  end function det

  !> The logarithm of the size of the determinant.
  type(tensor_type) function log_det(a) result(y)
    type(tensor_type), intent(in) :: a
    type(tensor_type) :: parts(2)

    parts = items(apply("slogdet", [a]), 2)
    y = parts(2)
  end function log_det

  !> The lower factor, from the lower triangle.
  type(tensor_type) function cholesky(a) result(y)
    type(tensor_type), intent(in) :: a

    y = turned(apply("cholesky", [turned(a)]))
  end function cholesky

  !> Rising eigenvalues, and eigenvectors as columns, from the lower triangle.
  subroutine eigh(a, values, vectors)
    type(tensor_type), intent(in) :: a
    type(tensor_type), intent(out) :: values
    type(tensor_type), intent(out), optional :: vectors
    type(tensor_type) :: parts(2)

    parts = items(apply("eigh", [turned(a)]), 2)
    values = parts(1)
    if (present(vectors)) vectors = turned(parts(2))
  end subroutine eigh

  subroutine svd(a, u, s, vt)
    type(tensor_type), intent(in) :: a
    type(tensor_type), intent(out), optional :: u, s, vt
    type(tensor_type) :: parts(3)

    parts = items(apply("svd", [turned(a)]), 3)
    if (present(u)) u = turned(parts(1))
    if (present(s)) s = parts(2)
    if (present(vt)) vt = turned(parts(3))
  end subroutine svd

  subroutine qr(a, q, r)
    type(tensor_type), intent(in) :: a
    type(tensor_type), intent(out) :: q, r
    type(tensor_type) :: parts(2)

    parts = items(apply("qr", [turned(a)]), 2)
    q = turned(parts(1))
    r = turned(parts(2))
  end subroutine qr

end module tritonia_linalg
