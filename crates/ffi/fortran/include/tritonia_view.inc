! The body of `view`, for `x` of any type. The stride of the last axis is the distance between two
! elements, and the other axes are those of the first slice along it.
    logical, intent(in), optional :: batch_first
    type(array_view) :: array
    integer(int64) :: lengths(15)
    integer :: axis, step, l(7)
    type(c_ptr) :: next

    lengths = 0
    do axis = 1, rank(x)
      lengths(axis) = size(x, axis, int64)
    end do
    ! Without data, the library takes an empty array and refuses any other.
    if (rank(x) > 7 .or. any(lengths(:rank(x)) < 1)) then
      array = shape_only(dtype, lengths(:rank(x)))
    else if (rank(x) == 0) then
      array = no_array
      array%dtype = dtype
      array%data = c_loc(x)
    else
      next = c_null_ptr
      step = merge(1, 0, lengths(rank(x)) > 1)
      ! Lower bounds should be 1 here, but for a temporary array gfortran's can be 0.
      select rank (x)
      rank (1)
        l(:1) = lbound(x)
        array = no_array
        array%dtype = dtype
        array%data = c_loc(x(l(1)))
        next = c_loc(x(l(1) + step))
      rank (2)
        l(:2) = lbound(x)
        array = view(x(:, l(2)))
        next = c_loc(x(l(1), l(2) + step))
      rank (3)
        l(:3) = lbound(x)
        array = view(x(:, :, l(3)))
        next = c_loc(x(l(1), l(2), l(3) + step))
      rank (4)
        l(:4) = lbound(x)
        array = view(x(:, :, :, l(4)))
        next = c_loc(x(l(1), l(2), l(3), l(4) + step))
      rank (5)
        l(:5) = lbound(x)
        array = view(x(:, :, :, :, l(5)))
        next = c_loc(x(l(1), l(2), l(3), l(4), l(5) + step))
      rank (6)
        l(:6) = lbound(x)
        array = view(x(:, :, :, :, :, l(6)))
        next = c_loc(x(l(1), l(2), l(3), l(4), l(5), l(6) + step))
      rank (7)
        l(:7) = lbound(x)
        array = view(x(:, :, :, :, :, :, l(7)))
        next = c_loc(x(l(1), l(2), l(3), l(4), l(5), l(6), l(7) + step))
      end select
      call add_axis(array, lengths(rank(x)), next)
    end if
    if (present(batch_first) .and. rank(x) <= max_rank) then
      if (batch_first) call move_last_to_front(array)
    end if
