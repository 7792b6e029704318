!> Optimisers and losses under athena's names. A number may be of any usual kind.
module tritonia_optimisers
  use tritonia_text, only: flag_key, integer_key, integer_text, lower, quoted, real_key, real_text
  implicit none (type, external)
  private
  public :: optimiser_type, clip_dict_type, clip_type, base_optimiser_type, sgd_optimiser_type
  public :: adam_optimiser_type, rmsprop_optimiser_type, adagrad_optimiser_type, metric_name, training_job
  public :: loss_value

  type :: optimiser_type
    !> Those of the job's table `optimiser`.
    character(:), allocatable :: keys
  end type optimiser_type

  type :: clip_dict_type
    character(:), allocatable :: keys
  end type clip_dict_type

contains

  pure function clip_type(clip_min, clip_max, clip_norm) result(new)
    class(*), intent(in), optional :: clip_min, clip_max, clip_norm
    type(clip_dict_type) :: new

    new%keys = real_key("clip_norm", clip_norm)
    if (present(clip_min) .or. present(clip_max)) then
      new%keys = new%keys // pair_key("clip_value", clip_min, "-inf", clip_max, "inf")
    end if
  end function clip_type

  !> Plain gradient descent. For any optimiser, `keys` are further ones of the job file, such as
  !> `'weight_decay = 1e-4'`.
  pure function base_optimiser_type(learning_rate, clip_dict, keys) result(new)
    class(*), intent(in), optional :: learning_rate
    type(clip_dict_type), intent(in), optional :: clip_dict
    character(*), intent(in), optional :: keys
    type(optimiser_type) :: new

    new = optimiser("sgd", "", learning_rate, clip_dict, keys)
  end function base_optimiser_type

  pure function sgd_optimiser_type(learning_rate, momentum, nesterov, clip_dict, keys) result(new)
    class(*), intent(in), optional :: learning_rate, momentum
    logical, intent(in), optional :: nesterov
    type(clip_dict_type), intent(in), optional :: clip_dict
    character(*), intent(in), optional :: keys
    type(optimiser_type) :: new

    new = optimiser("sgd", real_key("momentum", momentum) // flag_key("nesterov", nesterov), &
      learning_rate, clip_dict, keys)
  end function sgd_optimiser_type

  pure function adam_optimiser_type(learning_rate, beta1, beta2, epsilon, clip_dict, keys) result(new)
    class(*), intent(in), optional :: learning_rate, beta1, beta2, epsilon
    type(clip_dict_type), intent(in), optional :: clip_dict
    character(*), intent(in), optional :: keys
    type(optimiser_type) :: new

    new = optimiser("adam", pair_key("betas", beta1, "0.9", beta2, "0.999") &
      // real_key("epsilon", epsilon), learning_rate, clip_dict, keys)
  end function adam_optimiser_type

  pure function rmsprop_optimiser_type(learning_rate, beta, epsilon, clip_dict, keys) result(new)
    class(*), intent(in), optional :: learning_rate, beta, epsilon
    type(clip_dict_type), intent(in), optional :: clip_dict
    character(*), intent(in), optional :: keys
    type(optimiser_type) :: new

    new = optimiser("rmsprop", real_key("alpha", beta) // real_key("epsilon", epsilon), &
      learning_rate, clip_dict, keys)
  end function rmsprop_optimiser_type

  pure function adagrad_optimiser_type(learning_rate, epsilon, clip_dict, keys) result(new)
    class(*), intent(in), optional :: learning_rate, epsilon
    type(clip_dict_type), intent(in), optional :: clip_dict
    character(*), intent(in), optional :: keys
    type(optimiser_type) :: new

    new = optimiser("adagrad", real_key("epsilon", epsilon), learning_rate, clip_dict, keys)
  end function adagrad_optimiser_type

  pure function optimiser(rule, own_keys, learning_rate, clip_dict, keys)
    character(*), intent(in) :: rule, own_keys
    class(*), intent(in), optional :: learning_rate
    type(clip_dict_type), intent(in), optional :: clip_dict
    character(*), intent(in), optional :: keys
    type(optimiser_type) :: optimiser

    optimiser%keys = "kind = " // quoted(rule) // real_key("learning_rate", learning_rate, "0.01") &
      // own_keys
    if (present(clip_dict)) then
      if (allocated(clip_dict%keys)) optimiser%keys = optimiser%keys // clip_dict%keys
    end if
    if (present(keys)) then
      if (keys /= "") optimiser%keys = optimiser%keys // ", " // trim(keys)
    end if
  end function optimiser

  pure function pair_key(name, first, first_default, second, second_default) result(key)
    character(*), intent(in) :: name, first_default, second_default
    class(*), intent(in), optional :: first, second
    character(:), allocatable :: key, a, b

    a = first_default
    b = second_default
    if (present(first)) a = real_text(first)
    if (present(second)) b = real_text(second)
    key = ", " // name // " = [" // a // ", " // b // "]"
  end function pair_key

  !> The arguments of `compile`, as a job.
  pure function training_job(method, loss_method, accuracy_method, batch_size, seed) result(job)
    type(optimiser_type), intent(in), optional :: method
    character(*), intent(in), optional :: loss_method, accuracy_method
    integer, intent(in), optional :: batch_size, seed
    character, parameter :: eol = new_line("a")
    character(:), allocatable :: job, loss, metric

    loss = loss_value("mse")
    if (present(loss_method)) loss = loss_value(loss_method)
    job = "train = { loss = " // loss // integer_key("batch_size", batch_size)
    if (present(accuracy_method)) then
      metric = metric_name(accuracy_method)
      if (lower(accuracy_method) == "binary_accuracy") metric = "binary_accuracy"
      job = job // ", metrics = { kind = " // quoted(metric)
      ! Scores part the classes at 0, and probabilities at a half.
      if (metric == "binary_accuracy" .and. loss == loss_value("bce")) job = job // ', of = "probabilities"'
      job = job // " }"
    end if
    job = job // " }"
    if (present(method)) then
      if (allocated(method%keys)) job = job // eol // "optimiser = { " // method%keys // " }"
    end if
    if (present(seed)) job = job // eol // "seed = " // integer_text(seed)
  end function training_job

  !> The job's loss for a name of athena's, whose classifiers give probabilities, or of the job's.
  pure function loss_value(method) result(loss)
    character(*), intent(in) :: method
    character(:), allocatable :: loss

    select case (lower(method))
    case ("cce", "categorical_crossentropy")
      loss = '{ kind = "cross_entropy", of = "probabilities" }'
    case ("bce", "binary_crossentropy")
      loss = '{ kind = "binary_cross_entropy", of = "probabilities" }'
    case ("nll", "negative_log_likelihood")
      loss = '{ kind = "cross_entropy", of = "log_probabilities" }'
    case ("hub")
      loss = quoted("huber")
    case ("mean_squared_error")
      loss = quoted("mse")
    case ("mean_absolute_error")
      loss = quoted("mae")
    case default
      loss = quoted(method)
    end select
  end function loss_value

  !> What the library calls the result of a metric, for a name of athena's or of the job's.
  pure function metric_name(method) result(name)
    character(*), intent(in) :: method
    character(:), allocatable :: name

    name = trim(lower(method))
    if (name == "cat" .or. name == "binary_accuracy") name = "accuracy"
  end function metric_name

end module tritonia_optimisers
