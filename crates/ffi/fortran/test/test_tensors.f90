!> Each operation on tensors against Fortran's own, or against a closed form.
! allow(use-all)
module operations
  use, intrinsic :: iso_fortran_env, only: wp => real64
  use tritonia_tensors
  implicit none (type, external)
  private
  public :: wp, chosen, cases, mistakes

  integer :: chosen

contains

  type(tensor_type) function halved(x)
    type(tensor_type), intent(in) :: x(:)

    halved = x(1)/2 + x(2)
  end function halved

  type(tensor_type) function is_large(x)
    type(tensor_type), intent(in) :: x(:)

    is_large = x(1) < 2.5
  end function is_large

  function counted(x) result(y)
    type(tensor_type), intent(in) :: x(:)
    type(tensor_type), allocatable :: y(:)

    allocate (y, source=[x(1) + 1, x(2)*x(3)])
  end function counted

  type(tensor_type) function decay(x)
    type(tensor_type), intent(in) :: x(:)

    decay = -x(3)*x(2)*x(1)
  end function decay

  type(tensor_type) function applied(x)
    type(tensor_type), intent(in) :: x(:)

    applied = matmul(x(2), x(1))
  end function applied

  !> Of `a(3, 4)`, `s(3, 3)`, `v(3)` and integer `k(5)`.
  type(tensor_type) function cases(x) result(y)
    type(tensor_type), intent(in) :: x(:)
    type(tensor_type) :: a, s, v, k, u, w, pair(2)

    a = x(1)
    s = x(2)
    v = x(3)
    k = x(4)
    select case (chosen)
    case (1)
      y = 2*a - 1.5/(a + 3) + a**2*0.25_wp - (-a) + 2.0_wp**a + max(0, a) + min(a, 0.5) + a*v
    case (2)
      y = sin(a) + cos(a)*tan(a/4) + exp(a) + log(abs(a)) + sqrt(abs(a)) + tanh(a) + erf(a) + asinh(a) &
        + atan2(a, 0.5) + hypot(a, 2) + sign(a*0 + 2, a) + modulo(a, 0.75) + mod(a, 0.75) + floor(a) + aint(a)
    case (3)
      y = merge(a, 7, (a > 0 .and. .not. (a >= 1)) .or. -1 > a) + real(a == a .and. a /= 9, wp)
    case (4)
      y = concat([sum(a, 1), maxval(a, 2), product(a, 1), norm2(a, 2), real(minloc(a, 1), wp), &
        stack([sum(a), mean(a), real(count(a > 0), wp), dot_product(v, v)], 1)], 1)
    case (5)
      y = matmul(transpose(a), s) + spread(matmul(v, a), 2, 3) + transpose(outer(matmul(s, v), pick(a, 1, 2)))
    case (6)
      y = cshift(a, 1, 2) + cshift(a, -1) + flip(a, 2) + reshape(transpose(a), [3, -1]) + cumsum(a, 2)*0
    case (7)
      y = section(a, 2, -1, 1, -2) + section(a, 2, 2, 3) + section(pad(a, 2, 2, 0, "circular"), 2, 1, 2)
    case (8)
      y = scatter_add(gather(a, 2, k), 2, k, extent(a, 2))
    case (9)
      y = conv(reshape(a, [3, 4, 1, 1]), reshape(section(s, 1, 1, 2), [2, 3, 1, 1])) &
        + max_pool(reshape(a, [3, 4, 1, 1]), [2, 3], stride=1) + avg_pool(reshape(a, [3, 4, 1, 1]), [2, 3], 1)
    case (10)
      y = matmul(s, solve(s, a)) + spread(matmul(s, solve(s, v)), 2, 4) + matmul(matmul(inverse(s), s), a)
    case (11)
      w = matmul(s, transpose(s))
      call eigh(w, u, y)
      y = matmul(y, transpose(y)*u) + matmul(cholesky(w), transpose(cholesky(w))) + pick(pick(cholesky(w), &
        1, 1), 1, 3)
    case (12)
      call svd(a, u, w, y)
      y = matmul(u, y*w)
      call qr(transpose(a), u, w)
      y = y + transpose(matmul(u, w))
    case (13)
      y = solve_tridiagonal(1, 4 + 0*v, 2.0, a)
      y = 4*y + section(pad(y, 1, 1, 0), 1, 1, 3) + 2*section(pad(y, 1, 0, 1), 1, 2, 4)
    case (14)
      y = einsum("ij,jk->ki", [s, a]) + permute(sort(a, 2), [2, 1])*0 + gather(sort(v, 1), 1, tensor(1))
    case (15)
      y = jacobian(matmul(transpose(a), v**2), v)
    case (16)
      u = sin(pick(a, 1, 1))*pick(a, 1, 2)**3
      y = partial(u, a, [2, 1, 2]) + laplacian(u, a) + pick(grad(u, a), 1, 2) + tangent(u, a, 1)
    case (17)
      u = v**2
      y = grad(grad(grad(sum(u**3), u), v), v, weights=2)
    case (18)
      y = iterate(halved, v, 3, with=[v]) + fixed_point(halved, 0*v, with=[v]) &
        + matmul(s, linear_solve(applied, v, with=[s], tolerance=1e-13_wp))
    case (19)
      pair = while_loop(is_large, counted, [tensor(0.0), v], 10, with=[v])
      y = grad(pair(2), v) + pick(odeint(decay, v, tensor([0.0, 2.0]), with=[tensor(0.5)], rtol=1e-12_wp), &
        2, 2)
    case (21)
      y = real(int(4*a)/3 + 7/(int(abs(a)) + 1) + int(4*a)/int(abs(a) + 1), wp) + int(a)/2.0
    case default
      y = real(det(s)*size(a, 2)*size(a), wp) + sum(tensor(shape(a))) + log_det(s)
    end select
  end function cases

  type(tensor_type) function mistakes(x) result(y)
    type(tensor_type), intent(in) :: x(:)
    type(tensor_type), save :: kept
    type(tensor_type) :: unset

    select case (chosen)
    case (1)
      y = sin(x(1) + transpose(x(1)))
      y = y*size(y, 1)
    case (2)
      y = sum(x(1), 3)
    case (3)
      y = section(x(1), 1, 2, 4)
    case (4)
      y = x(1) + unset
    case (5)
      kept = x(1)
      y = kept
    case (6)
      y = kept*x(1)
    case (7)
      y = partial(x(1) - mean(x(1), 2), x(1), [1])
    case (8)
      y = gather(x(1), 2, x(4) - 1)
    case (9)
      y = solve(x(2)*0 + 1, x(3))
    case (11)
      y = grad(x(1)*x(1), pick(x(1), 1, 1))
    case (12)
      y = real(1/int(x(3)), wp)
    case default
      y = fixed_point(halved, x(3), with=[x(3)], max_steps=3)
    end select
  end function mistakes

end module operations

program test_tensors
  use checks, only: check, finish, near
  use operations, only: cases, chosen, mistakes, wp
  use tritonia, only: array_view, network_type, tritonia_bad_argument, tritonia_bad_shape, tritonia_failed, &
    view
  implicit none (type, external)
  real(wp), target :: a(3, 4), s(3, 3), v(3)
  integer, target :: k(5) = [2, 4, 4, 1, 2]
  type(array_view) :: inputs(4)
  type(network_type) :: model
  real(wp) :: windows(2, 2), p(4), q(4), volume
  integer :: i, j

  a = reshape([(2*sin(1.7_wp*i), i=1, 12)], shape(a))
  s = reshape([4, 1, -1, 2, 5, 0, 1, -2, 3], shape(s))
  v = [0.5_wp, -1.5_wp, 2.0_wp]
  inputs = [view(a), view(s), view(v), view(k)]

  call expect([2*a - 1.5/(a + 3) + a**2*0.25_wp + a + 2**a + max(0.0_wp, a) + min(a, 0.5_wp) &
    + a*spread(v, 2, 4)], 1, "operators")
  call expect([sin(a) + cos(a)*tan(a/4) + exp(a) + log(abs(a)) + sqrt(abs(a)) + tanh(a) + erf(a) + asinh(a) &
    + atan2(a, 0.5_wp) + hypot(a, 2.0_wp) + sign(2.0_wp, a) + modulo(a, 0.75_wp) + mod(a, &
    0.75_wp) + floor(a) + aint(a)], 2, "intrinsic functions")
  call expect([merge(a, 7.0_wp, (a > 0 .and. a < 1) .or. a < -1) + 1], 3, "masks")
  call expect([sum(a, 1), maxval(a, 2), product(a, 1), norm2(a, 2), real(minloc(a, 1), wp), sum(a), &
    sum(a)/12, real(count(a > 0), wp), dot_product(v, v)], 4, "reductions")
  call expect([matmul(transpose(a), s) + spread(matmul(v, a), 2, 3) &
    + spread(matmul(s, v), 1, 4)*spread(a(2, :), 2, 3)], 5, "products")
  call expect([cshift(a, 1, 2) + cshift(a, -1) + a(:, 4:1:-1) + reshape(transpose(a), [3, 4])], 6, "shifts")
  call expect([a(:, 4:1:-2) + a(:, 2:3) + a(:, 3:4)], 7, "sections")
  call expect([a*spread([1, 2, 0, 2], 1, 3)], 8, "gathering and scattering")
  do concurrent(i=1:2, j=1:2)
    windows(i, j) = sum(a(i:i + 1, j:j + 2)*s(1:2, :)) + maxval(a(i:i + 1, j:j + 2)) + sum(a(i:i + 1, &
      j:j + 2))/6
  end do
  call expect([windows], 9, "convolution and pooling")
  call expect([2*a + spread(v, 2, 4)], 10, "solves")
  call expect([2*matmul(s, transpose(s))], 11, "eigenvectors and Cholesky's factor")
  call expect([2*a], 12, "singular vectors and QR")
  call expect([a], 13, "a tridiagonal solve")
  call expect([transpose(matmul(s, a)) - 1.5_wp], 14, "einsum and sorting")
  call expect([2*transpose(a)*spread(v, 1, 4)], 15, "a Jacobian")
  p = a(1, :)
  q = a(2, :)
  call expect(6*cos(p)*q + sin(p)*(6*q - q**3) + 6*sin(p)*q**2 + cos(p)*q**3, 16, "derivatives at points")
  call expect(72*v**2, 17, "derivatives by an intermediate tensor")
  call expect(1.875_wp*v + 2*v + v, 18, "iterations")
  call expect(4*v**3 + v*exp(-1.0_wp), 19, "a while loop and an ODE")
  volume = 4*15 - 2*(3 - 2) + 1*5
  call expect([48*volume + 7 + log(volume)], 20, "a determinant and shapes")
  call expect([int(4*a)/3 + 7/(int(abs(a)) + 1) + int(4*a)/int(abs(a) + 1) + int(a)/2.0_wp], 21, "integers")

  call refuse(1, tritonia_bad_shape, "shapes (3, 4) and (4, 3) do not broadcast")
  call refuse(2, tritonia_bad_argument, "`dim` is 3, but there are 2 dimensions")
  call refuse(3, tritonia_bad_shape, "outside an axis of length 3")
  call refuse(4, tritonia_bad_argument, "has no value yet")
  chosen = 5
  call model%trace(mistakes, inputs)
  call refuse(6, tritonia_bad_argument, "outside the procedure that made it")
  call refuse(7, tritonia_failed, "couples rows")
  call refuse(8, tritonia_failed, "the index 0 is not from 1 to 4")
  call refuse(9, tritonia_failed, "singular")
  call refuse(10, tritonia_failed, "no convergence")
  call refuse(11, tritonia_bad_argument, "not computed from this variable")
  call refuse(12, tritonia_failed, "divided by zero")
  call finish()

contains

  !> Also after the model has been saved and loaded.
  subroutine expect(expected, number, what)
    real(wp), intent(in) :: expected(:)
    integer, intent(in) :: number
    character(*), intent(in) :: what
    real(wp), allocatable, target :: found(:)
    real(wp), pointer :: shaped(:, :, :, :)
    integer :: lengths(4)

    chosen = number
    call model%trace(cases, inputs)
    call model%save("traced.safetensors")
    call model%load("traced.safetensors")
    lengths = reshape([model%output_shape(1, inputs), 1], [4], pad=[1])
    allocate (found(product(lengths)))
    shaped(1:lengths(1), 1:lengths(2), 1:lengths(3), 1:lengths(4)) => found
    call model%predict(inputs, [view(shaped)])
    call check(near(found, expected, 1e-9_wp), what)
  end subroutine expect

  !> When it is traced, or else when it runs.
  subroutine refuse(number, status, words)
    integer, intent(in) :: number, status
    character(*), intent(in) :: words
    real(wp), target :: vector(3), matrix(3, 5)
    character(300) :: message
    integer :: stat

    chosen = number
    message = ""
    call model%trace(mistakes, inputs, stat, message)
    if (stat == 0) call model%predict(inputs, [merge(view(matrix), view(vector), number == 8)], stat, message)
    call check(stat == status .and. index(message, words) > 0, words // " is not in: " // trim(message))
  end subroutine refuse

end program test_tensors
