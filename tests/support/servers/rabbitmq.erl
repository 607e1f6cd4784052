%% Evaluated inside a RabbitMQ node. It answers commands on standard input, and halts when that closes.
Name = fun(Queue) -> rabbit_misc:r(<<"/">>, queue, list_to_binary(Queue)) end,
application:set_env(rabbit, channel_tick_interval, 100),
TimeOut = fun(Queue, Millis) ->
    Policy = list_to_binary(Queue),
    ok = rabbit_policy:set(<<"/">>, Policy, <<"^", Policy/binary, "$">>, [{<<"consumer-timeout">>, Millis}], 0, <<"queues">>, <<"test">>),
    0
end,
Declare = fun(Queue, Type, More) ->
    Arguments = [{<<"x-queue-type">>, longstr, Type} | More],
    rabbit_amqqueue:declare(Name(Queue), true, false, Arguments, none, <<"test">>),
    0
end,
%% Each user is named after the one queue that it may use.
Permit = fun(User, Write, Read) ->
    catch rabbit_auth_backend_internal:add_user(User, <<"secret">>, <<"test">>),
    ok = rabbit_auth_backend_internal:set_permissions(User, <<"/">>, <<"^$">>, Write, Read, <<"test">>),
    0
end,
CutOff = fun(User) ->
    [spawn(fun() -> rabbit_networking:close_connection(Connection, "cut off") end)
     || Connection <- [element(6, Tracked) || Tracked <- rabbit_connection_tracking:list_of_user(User)]],
    0
end,
%% The commands that need no queue to exist.
Anyway = fun
    ("quorum", Queue) -> Declare(Queue, <<"quorum">>, []);
    ("unlimited", Queue) -> Declare(Queue, <<"quorum">>, [{<<"x-delivery-limit">>, long, -1}]);
    ("stream", Queue) -> Declare(Queue, <<"stream">>, []);
    ("bounded", Queue) -> Declare(Queue, <<"quorum">>, [{<<"x-max-length">>, signedint, 5}]);
    ("rejecting", Queue) ->
        Declare(Queue, <<"classic">>, [{<<"x-max-length">>, signedint, 2}, {<<"x-overflow">>, longstr, <<"reject-publish">>}]);
    ("timeout_2s", Queue) -> TimeOut(Queue, 2000);
    ("timeout_100ms", Queue) -> TimeOut(Queue, 100);
    ("bindings", Key) ->
        Topics = rabbit_misc:r(<<"/">>, exchange, <<"amq.topic">>),
        {count, length([Bound || {binding, _, Bound, _, _} <- rabbit_binding:list_for_source(Topics), Bound == list_to_binary(Key)])};
    %% A quorum queue whose name has not yet been written to the disk is not recovered after a kill.
    ("sync", _) -> [dets:sync(Table) || Table <- dets:all()], 0;
    ("grant", User) -> Permit(list_to_binary(User), <<"^amq\\.default$">>, list_to_binary(["^", User, "$"]));
    ("grant_read", User) -> Permit(list_to_binary(User), <<"^$">>, list_to_binary(["^", User, "$"]));
    ("revoke", User) -> Permit(list_to_binary(User), <<"^$">>, <<"^$">>), CutOff(list_to_binary(User));
    ("rotate", User) ->
        ok = rabbit_auth_backend_internal:change_password(list_to_binary(User), <<"rotated">>, <<"test">>),
        CutOff(list_to_binary(User));
    (_, _) -> none
end,
Count = fun(Queue) ->
    case amqqueue:get_type(Queue) of
        rabbit_quorum_queue ->
            {ok, {_, Total}, _} = ra:leader_query(amqqueue:get_pid(Queue), fun rabbit_fifo:query_messages_total/1, 300),
            Total;
        _ ->
            proplists:get_value(messages, rabbit_amqqueue:info(Queue, [messages]))
    end
end,
Answer = fun
    ("count", Queue) -> Count(Queue);
    ("consumers", Queue) -> length(rabbit_amqqueue:consumers(Queue));
    %% The broker closes a channel that acknowledges what it was never sent.
    ("disconnect", Queue) ->
        length([rabbit_channel:do(element(1, Consumer), {'basic.ack', 999999999, false})
                || Consumer <- rabbit_amqqueue:consumers(Queue)]);
    ("delete", Queue) -> element(2, rabbit_amqqueue:delete(Queue, false, false, <<"test">>));
    ("typed", Queue) -> length([Type || {<<"x-queue-type">>, _, Type} <- amqqueue:get_arguments(Queue)]);
    ("alarm", _) -> vm_memory_monitor:set_vm_memory_high_watermark(0.0), 0;
    ("calm", _) -> vm_memory_monitor:set_vm_memory_high_watermark(0.6), 0;
    %% What RabbitMQ 4.3 sends at a consumer timeout.
    ("cancel", Queue) ->
        length([rabbit_channel:send_command(element(1, Consumer), {'basic.cancel', element(2, Consumer), true})
                || Consumer <- rabbit_amqqueue:consumers(Queue)]);
    ("halt", Queue) -> ok = ra:stop_server(quorum_queues, amqqueue:get_pid(Queue)), 0;
    ("resume", Queue) -> ok = ra:restart_server(quorum_queues, amqqueue:get_pid(Queue)), 0;
    ("exists", _) -> 1;
    ("create", _) -> 0
end,
%% After a restart a queue has no leader for a while.
Patiently = fun Again(Command, Queue, Tries) ->
    try
        case {Anyway(Command, Queue), rabbit_amqqueue:lookup(Name(Queue))} of
            {{count, Counted}, _} -> Counted;
            {none, {ok, Found}} -> Answer(Command, Found);
            _ -> 0
        end
    catch
        _:_ when Tries > 0 -> timer:sleep(100), Again(Command, Queue, Tries - 1);
        _:Cause -> Cause
    end
end,
Serve = fun Loop() ->
    case io:get_line("") of
        eof -> halt();
        Line ->
            [Command, Queue | _] = string:lexemes(Line, " \n"),
            io:format("~w~n", [Patiently(Command, Queue, 100)]),
            Loop()
    end
end,
io:format("~nready~n"),
Serve().
