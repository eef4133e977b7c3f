! The same as track.c, through Fortran's C binding.
!
!   gfortran track.f90 $(pkg-config --libs kickdrift) && ./a.out ring.json
module kickdrift
    use iso_c_binding
    implicit none

    type, bind(c) :: kd_position
        integer(c_int64_t) :: turn, element
    end type

    type, bind(c) :: kd_arrays
        integer(c_size_t) :: size = 0
        integer(c_int64_t) :: count = 0
        type(c_ptr) :: columns = c_null_ptr
        integer(c_int) :: column_count = 0, precision = 0
        type(c_ptr) :: state = c_null_ptr, ids = c_null_ptr
        integer(c_int64_t) :: first_id = 0
        integer(c_int) :: coordinates = 0
        logical(c_bool) :: on_gpu = .false.
        type(c_ptr) :: stream = c_null_ptr, names = c_null_ptr
    end type

    interface
        type(c_ptr) function kd_lattice_load(file, error) bind(c)
            import
            character(kind=c_char) :: file(*)
            type(c_ptr) :: error
        end function
        type(c_ptr) function kd_registry_new(path, error) bind(c)
            import
            character(kind=c_char) :: path(*)
            type(c_ptr) :: error
        end function
        type(c_ptr) function kd_tracker_new(lattice, registry, precision, error) bind(c)
            import
            type(c_ptr), value :: lattice, registry
            integer(c_int), value :: precision
            type(c_ptr) :: error
        end function
        integer(c_int64_t) function kd_tracker_find_element(tracker, name, error) bind(c)
            import
            type(c_ptr), value :: tracker
            character(kind=c_char) :: name(*)
            type(c_ptr) :: error
        end function
        logical(c_bool) function kd_tracker_bind(tracker, arrays, error) bind(c)
            import
            type(c_ptr), value :: tracker
            type(kd_arrays) :: arrays
            type(c_ptr) :: error
        end function
        logical(c_bool) function kd_tracker_set(tracker, key, text, error) bind(c)
            import
            type(c_ptr), value :: tracker
            character(kind=c_char) :: key(*), text(*)
            type(c_ptr) :: error
        end function
        logical(c_bool) function kd_tracker_track_range(tracker, from, to, error) bind(c)
            import
            type(c_ptr), value :: tracker
            type(kd_position), value :: from, to
            type(c_ptr) :: error
        end function
        subroutine kd_tracker_free(tracker) bind(c)
            import
            type(c_ptr), value :: tracker
        end subroutine
        subroutine kd_registry_free(registry) bind(c)
            import
            type(c_ptr), value :: registry
        end subroutine
        subroutine kd_lattice_free(lattice) bind(c)
            import
            type(c_ptr), value :: lattice
        end subroutine
        type(c_ptr) function kd_error_get_message(error) bind(c)
            import
            type(c_ptr), value :: error
        end function
        integer(c_size_t) function strlen(text) bind(c)
            import
            type(c_ptr), value :: text
        end function
    end interface
end module

program track
    use kickdrift
    use iso_fortran_env, only: error_unit
    implicit none
    integer, parameter :: rows = 100, turns = 1000
    real(c_double), target, save :: dt(rows, rows), dE(rows, rows)
    character(kind=c_char), target :: name_of_dt(3) = ["d", "t", c_null_char], &
                                      name_of_dE(3) = ["d", "E", c_null_char]
    type(c_ptr), target :: names(2), columns(2)
    type(c_ptr) :: error = c_null_ptr, lattice, plugins, tracker
    type(kd_arrays) :: arrays
    integer(c_int64_t) :: arc, turn
    character(4096) :: file = "ring.json"
    integer :: i

    do i = 1, rows
        dt(i, :) = 2d-9 + 1d-11 * (i - 1)
        dE(:, i) = 1d6 * (i - 51)
    end do
    if (command_argument_count() > 0) call get_command_argument(1, file)
    lattice = kd_lattice_load(trim(file) // c_null_char, error)
    call check()
    plugins = kd_registry_new(c_null_char, error)
    call check()
    tracker = kd_tracker_new(lattice, plugins, 0, error)
    call check()
    arc = kd_tracker_find_element(tracker, "arc" // c_null_char, error)
    call check()

    names = [c_loc(name_of_dt), c_loc(name_of_dE)]
    columns = [c_loc(dt), c_loc(dE)]
    arrays = kd_arrays(size=c_sizeof(arrays), count=size(dt), names=c_loc(names), &
                       columns=c_loc(columns), column_count=2)
    call check(kd_tracker_bind(tracker, arrays, error))
    do turn = 0, turns - 1
        if (turn == turns / 2) call check( &
            kd_tracker_set(tracker, "cavity.voltage" // c_null_char, "3e6" // c_null_char, error))
        call check(kd_tracker_track_range(tracker, kd_position(turn, 0), kd_position(turn, arc), error))
        dE = dE * 0.999d0
        call check(kd_tracker_track_range(tracker, kd_position(turn, arc), kd_position(turn + 1, 0), error))
    end do
    print '(a, f0.3, a)', "dE of the first particle: ", dE(1, 1), " eV"
    call kd_tracker_free(tracker)
    call kd_registry_free(plugins)
    call kd_lattice_free(lattice)

contains

    subroutine check(done)
        logical(c_bool), intent(in), optional :: done
        character(kind=c_char), pointer :: message(:)
        if (present(done)) then
            if (done) return
        end if
        if (.not. c_associated(error)) return
        call c_f_pointer(kd_error_get_message(error), message, [strlen(kd_error_get_message(error))])
        write (error_unit, *) message
        stop 1
    end subroutine
end program
